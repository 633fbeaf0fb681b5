defaults:
  - study
  - motor
  - limbs: legs
  - _self_

trials: 4  # for each arm, side and rate
arms: [intact, no_transmission]
sides: [both]  # The side whose neurons are driven: both, left or right.
duration_s: 1
controls:
  silence: ${limbs.neurons}
