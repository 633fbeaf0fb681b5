# @package _global_
defaults:
  - /eval_arena
  - _self_

scene: arena
history_s: 20  # This much is kept to scrub back over.
