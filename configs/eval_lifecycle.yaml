defaults:
  - skill_test
  - _self_

trials: 40
knockdown: false  # throw each fly on its back once on the way
load: null  # extra mass, as a share of the fly's own; null draws it from -0.15 to 0.15
