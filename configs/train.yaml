# What every training has.
defaults:
  - run
  - motor
  - ppo: default
  - _self_

checkpoints: 4  # each is also a point of the success curve
trials: 64  # of the skill's protocol, at each checkpoint

task:
  starts: 256  # states that episodes begin from
  stroke_error: 0.05  # standard deviation of a hidden error in each stroke action
