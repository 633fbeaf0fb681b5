defaults:
  - run
  - _self_

trials: 1024
flybody: null  # the path of fruitfly.xml, to test the unreduced flybody in place of the rig
policy:
  takeoff: null  # a training run or checkpoint; null is the shipped policy
