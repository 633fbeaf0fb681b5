defaults:
  - study
  - motors: cord
  - override neuron: rate
  - _self_

trials: 1  # Nothing in this experiment is random.
arms: [intact, no_input, disconnected, silenced]
targets: [frontal, left, right, stationary]
other_lift_gains: [0.5, 1.5]  # Every arm runs at a gain of 1, and intact also runs at these.
duration_s: 8
strongest: 12  # The circuit keeps this many of the strongest inputs to each motor population.
controls:
  silence: role:motors  # This role joins the three populations in `motors`.
