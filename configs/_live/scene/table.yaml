# @package _global_
defaults:
  - /eval_day
  - _self_

scene: table
history_s: 5  # This much is kept to scrub back over.
table:
  shuffle_tastes: false  # Every fly then has the table that is drawn.
physiology:
  first_hunger: 0.65  # It is hungry from the start.
