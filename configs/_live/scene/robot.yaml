# @package _global_
defaults:
  - /eval_robot
  - override /robot: cart
  - _self_

scene: robot
history_s: 30  # This much is kept to scrub back over.
