defaults:
  - study
  - robot: microduck
  - decoder: sensitive
  - override neuron: discrete
  - _self_

trials: 32  # for each scene and arm
control: walking  # or direct: pools of descending neurons set the servos, with no policy
gain_rad: 0.3  # the most that they move one
arms: [intact, swapped, no_odour, no_transmission]
scenes: [bananas, left, right]  # left and right are short probes with a banana to that side
room:
  duration_s: 40
  probe_s: 2
  light: 0.65
  puff_at_s: null  # a puff of air, for 1.2 s
controls:
  silence: role:odour
