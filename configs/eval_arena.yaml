defaults:
  - study
  - motors: cord
  - override neuron: rate
  - _self_

trials: 1  # nothing in it is random
arms: [intact, no_input, disconnected, silenced]
targets: [frontal, left, right, stationary]
other_lift_gains: [0.5, 1.5]  # for the arm intact; every arm runs at 1
duration_s: 8
strongest: 12  # senders of each motor population that the circuit keeps
controls:
  silence: role:motors  # all three of motors
