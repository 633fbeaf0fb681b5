defaults:
  - study
  - motor
  - limbs: legs
  - _self_

trials: 4  # for each arm, side and rate
arms: [intact, no_transmission]
sides: [both]  # or left or right: of the neurons that are driven
duration_s: 1
controls:
  silence: ${limbs.neurons}
