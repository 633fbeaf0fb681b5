defaults:
  - study
  - robot: microduck
  - decoder: sensitive
  - override neuron: discrete
  - _self_

trials: 32  # for each scene and arm
control: walking  # Or direct, in which pools of descending neurons set the servos with no policy.
gain_rad: 0.3  # With control=direct, this is the furthest that the pools can move a servo.
arms: [intact, swapped, no_odour, no_transmission]
scenes: [bananas, left, right]  # left and right are short probes with a banana to that side
room:
  duration_s: 40
  probe_s: 2
  light: 0.65
  puff_at_s: null  # The time at which a puff of air begins. It lasts 1.2 s.
controls:
  silence: role:odour
