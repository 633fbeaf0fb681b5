# What every command with a body has: for each skill, a training run or a checkpoint of one.
# null is the shipped policy.
policy:
  takeoff: null
  flight: null
  landing: null
  walking: null
  righting: null
