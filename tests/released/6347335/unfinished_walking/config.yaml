format_version: 1
experiment: train.walking
command: python -m train.walking ppo.steps=32 ppo.envs=4 ppo.unroll=4 ppo.minibatches=2
  task.starts=2 'ppo.policy_hidden=[4]' 'ppo.value_hidden=[4]' trials=1 chunk=1 checkpoints=2
  out=unfinished_walking
directory: /released
config:
  out: unfinished_walking
  seed: 0
  trials: 1
  backend: native
  chunk: 1
  logger:
    name: none
    project: flyloop
    entity: null
    mode: null
    group: null
    patience_s: 90.0
  resume: null
  require_evidence: null
  policy:
    takeoff: null
    flight: null
    landing: null
    walking: null
    righting: null
  skills: []
  physics_step_us: 100
  ppo:
    steps: 32
    envs: 4
    unroll: 4
    minibatches: 2
    epochs: 5
    learning_rate: 0.001
    discount: 0.96
    gae_lambda: 0.9
    entropy_cost: 0.001
    clip: 0.2
    exploration: 0.4
    policy_hidden:
    - 4
    value_hidden:
    - 4
  task:
    reward:
      speed: 1.2
      turn: 1.0
      level: 0.2
    starts: 2
    min_beats: 100
    max_beats: 300
    stroke_error: 0.05
    jolt_cm_s: 1.0
    jolt_rad_s: 5.0
  checkpoints: 2
provenance:
  backend: native
  evidence:
    command -> legs and wings (learned policies and a state machine, not neurons): engineered
    legs and wings -> motion (flybody's anatomy, with servos for muscles): engineered
  sha256:
    rig: 2911dc2ac44be22b750959c055bde2b0f0815b1cf3ede42854780a63b2f0ec78
    walking_policy: f5b119ef69561b1836ec9f4529c6f18eaf780d8806cf60ab90abcf21bd7dbae2
    takeoff_policy: 60f1f0bec4ee7a93a3d4c633b766a10b3fcfdb480752f2ae04381d326c54ea50
    flight_policy: 7cf82b4712635490c3d96bee44d39505ae6133842c4b42adc69471f2a497063a
    landing_policy: 6c735667bd539698ae1621fdc2f88cb5b6cc3cc14c5bfd61dc32098a5e82fdbe
    righting_policy: b5d71639fb13d2c8a2fb6e925836c1589f087681789647ec7458d272dcd916fa
  device: cpu
  devices: 1
  cores: 2
  python: 3.11.7
  packages:
    flyloop: 0.1.0
    jax: 0.10.2
    jaxlib: 0.10.2
    mujoco-core: 4.2.0
    mujoco-mjx: 4.2.0
    brax: 0.14.2
    numba: 0.68.1
    numpy: 2.3.5
