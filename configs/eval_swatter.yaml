defaults:
  - run
  - connectome: synthetic
  - neuron: shiu
  - eye: day2
  - readout: day2
  - _self_

trials: 10  # for each arm, direction and speed
arms: [intact, disconnected, receding, passing]
directions: [above, left, right]
speeds_cm_s: [30, 40, 60, 90, 150, 375]
silence: null
policy:
  takeoff: null  # a training run or checkpoint; null is the shipped policy
