defaults:
  - run
  - ppo: default
  - _self_

checkpoints: 4  # each is also a point of the success curve
trials: 64  # whole takeoffs by the protocol, at each checkpoint

task:
  stances: 256  # standing poses that episodes start from
  min_beats: 25
  max_beats: 70
  grounded_beats: 5  # a fly not flying by then has failed; else standing still would pay
  kick_rad_s: 20.0  # standard deviations of a jolt as the wings open
  kick_cm_s: 3.0
  stroke_bias: 0.05  # and of a hidden error in each stroke action, fixed for an episode
  reward:
    rise: 2.0  # upward speed in the first two beats
    launch: 16.0  # once: lift-off within 10 ms, near the speed that the urgency asks for
    upright: 1.0  # near the hover attitude
    velocity: 1.0  # near the wanted velocity
    aim: 0.4  # displaced along the commanded direction
    steady: 0.2  # little spin
    smooth: 0.1  # little change from one stroke to the next
