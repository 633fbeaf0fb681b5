defaults:
  - skill_test
  - _self_

trials: 40
knockdown: false  # If true, each fly is thrown on its back once on the way.
load: null  # Extra mass, as a fraction of the fly's own. null draws it from -0.15 to 0.15.
