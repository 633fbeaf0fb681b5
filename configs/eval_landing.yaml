defaults:
  - skill_test
  - _self_
