defaults:
  - run
  - connectome: synthetic
  - _self_

# The suite cpu: brian, ticks, silent, large, body, throughput, overhead, threads, scaling, start_up.
# The suite device: parity, throughput, training. auto is cpu on the native kernels, and else device.
# parity is brain_parity and body_parity; throughput is brains, bodies and loop.
# In neither suite: sweep, and h100, which is h100_brain, h100_body and h100_loop.
parts: auto
trials: 3  # of each timing; the median is reported
duration_ms: 1000  # of a brain's or a body's trial, rounded up to whole ticks
flies: null  # in a batch; null is 64 on a CPU and 1,024 on an accelerator
flybody: null  # the path of its fruitfly.xml, for the part body
against: null  # a checkout of another version, for the part sweep
