# The less sensitive eye of the dodging test in "A Fly's Day", with no size-tuned cells.
defaults:
  - day2
  - _self_

size_gain: 0.0
full_growth_rad_s: 6.0
