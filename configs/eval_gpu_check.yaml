defaults:
  - run
  - connectome: synthetic
  - _self_

# In their order: parity, brains, bodies, loop, training, sanitizer. Each has a step for each of its
# kernels, such as brains_cuda, which may be named alone.
steps: all
budget_min: 25  # for all the steps; those that it leaves no time for are listed
step_min: 8  # for any one of them
trials: 2  # of each timing; the median is reported
duration_ms: 1000  # of a brain's trial
flies: null  # in a batch; null is 1,024 on an accelerator, and 4 for a rehearsal on a CPU
