defaults:
  - skill_test
  - _self_

trials: 1024
