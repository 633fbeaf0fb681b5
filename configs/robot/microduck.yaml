# The prototype in apirrone/microduck_runtime. For another robot, set all of these.
mjcf: null
policy: null  # an ONNX file
# The position of each actuator when the robot stands.
pose: [0, 0, 0.6, -1.2, 0.6, -0.5, 0.5, 0, 0, 0, 0, -0.6, 1.2, -0.6]
height_m: 0.12
step_ms: 5.0
control_ms: 20.0
action_scale: 1.0  # a servo's target is its pose + this x the action
# A slower command is raised to this speed, because this policy stands still if asked for less.
least_m_s: 0.2
