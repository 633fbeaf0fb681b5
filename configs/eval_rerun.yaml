defaults:
  - run
  - _self_

run: ???  # a finished run's folder
trials: 1  # not used
