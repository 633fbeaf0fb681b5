defaults:
  - experiment
  - escape: day2
  - saccade: evasive
  - _self_

trials: 10  # for each arm, direction and speed
start: standing  # Or flying, in which case the saccade decoder replaces the escape decoder.
arms: [intact, disconnected, receding, passing]
directions: [above, left, right]
speeds_cm_s: [30, 40, 60, 90, 150, 375]
