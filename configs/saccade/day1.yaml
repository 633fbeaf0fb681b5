# As in "A Fly's Day": a level turn at cruising speed.
defaults:
  - evasive
  - _self_

speed_cm_s: 14.0
rise_cm: 0.0
