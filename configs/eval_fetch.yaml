defaults:
  - run
  - connectome: flywire
  - _self_

trials: 1  # not used
