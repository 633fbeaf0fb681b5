# @package _global_
defaults:
  - /eval_saccade
  - _self_

scene: flight
history_s: 5  # This much is kept to scrub back over.
