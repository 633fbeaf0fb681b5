# What every command with a body has: for each skill, a training run or a checkpoint of one.
# null is the shipped policy.
policy:
  takeoff: null
  flight: null
  landing: null
  walking: null
  righting: null
skills: []  # your own, as package.module.Class; each needs +policy.<name>=DIR
physics_step_us: 100  # or a divisor of it, to check convergence; the brain keeps its 100 us
shortcuts: true  # false steps every fly in C MuJoCo at every tick; docs/models.md explains them
