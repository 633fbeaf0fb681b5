defaults:
  - run
  - override logger: wandb
  - _self_

layouts: [training, sweeps]
trials: 1  # not used
