defaults:
  - experiment
  - escape: day2
  - saccade: evasive
  - _self_

trials: 10  # for each arm, direction and speed
start: standing  # or flying, when the saccade reflex takes the place of the escape
arms: [intact, disconnected, receding, passing]
directions: [above, left, right]
speeds_cm_s: [30, 40, 60, 90, 150, 375]
