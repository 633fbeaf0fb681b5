defaults:
  - run
  - connectome: synthetic
  - _self_

# The parts or suites to run. auto means the suite cpu on the native kernels, and otherwise device.
# - The suite cpu has brian, ticks, silent, large, body, throughput, overhead, threads, scaling
#   and start_up.
# - The suite device has parity, throughput and training.
# - parity stands for brain_parity and body_parity, and throughput for brains, bodies and loop.
# - envs, live, live_memory, sweep and h100 are in neither suite.
# - h100 stands for h100_brain, h100_body and h100_loop.
parts: auto
trials: 3  # Each timing is repeated this often, and the median is reported.
duration_ms: 1000  # The length of a brain's or a body's trial, rounded up to whole ticks.
flies: null  # The size of a batch. null means 64 on a CPU and 1,024 on an accelerator.
flybody: null  # The path of flybody's fruitfly.xml, which the part `body` uses.
against: null  # A checkout of another version, for the part `sweep` to compare with.
