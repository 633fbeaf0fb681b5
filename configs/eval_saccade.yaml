defaults:
  - experiment
  - saccade: evasive
  - _self_

trials: 10  # for each arm, side, bearing and speed
arms: [intact, toward, random_side, disconnected]
sides: [left, right]
bearings_deg: [30, 45, 75, 110]
speeds_cm_s: [30, 45]
rows: null  # [bearing, speed] pairs to run in place of all combinations
