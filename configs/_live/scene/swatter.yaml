# @package _global_
defaults:
  - /eval_swatter
  - _self_

scene: swatter
history_s: 5  # This much is kept to scrub back over.
