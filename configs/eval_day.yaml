defaults:
  - living
  - escape: day2
  - saccade: evasive
  - _self_

trials: 16  # flies in each arm
duration_s: 300
arms: [intact]
swatter:
  every_s: null  # The mean pause between swings. With null there is no swatter.
  speed_cm_s: 60.0
errands:
  bored_after_s: 20.0
  fly_beyond_cm: 6.0
  land_within_cm: 3.0
  patience_s: 1.5  # After this long, the fly gives up on a food that it touches but doesn't eat.
