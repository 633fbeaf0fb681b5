defaults:
  - skill_test
  - _self_

trials: 40
knockdown: false  # throw each fly on its back once on the way
