# The settings of every command that has a body.
# Each skill's policy is a training run or a checkpoint of one. null means the shipped policy.
policy:
  takeoff: null
  flight: null
  landing: null
  walking: null
  righting: null
skills: []  # Your own skills, as package.module.Class. Each needs +policy.<name>=DIR.
physics_step_us: 100  # Use a divisor of 100 to check convergence. The brain keeps its 100 us.
# With false, C MuJoCo steps every fly at every tick. docs/models.md explains the shortcuts.
shortcuts: true
