# For a brain with no cord: descending neurons stand in for motor neurons, at the same scales.
defaults:
  - cord
  - _self_

jump: role:giant_fiber
power: DNp11
turn: DNp04
