defaults:
  - run
  - connectome: synthetic
  - _self_

# The checks run in this order: parity, brains, bodies, loop, training, sanitizer. Each has a step
# for each of its kernels, such as brains_cuda, and a step may be named alone.
steps: all
budget_min: 25  # The minutes allowed for all steps. Steps that get no time are listed.
step_min: 8  # The minutes allowed for any one step.
trials: 2  # Each timing is repeated this often, and the median is reported.
duration_ms: 1000  # The length of a brain's trial.
# The size of a batch. null means 1,024 on an accelerator, and 4 for a rehearsal on a CPU.
flies: null
