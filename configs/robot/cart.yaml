# A two-wheeled cart that flyloop ships, with a linear policy, for trying things without a robot.
defaults:
  - microduck
  - _self_

mjcf: shipped:cart.xml
policy: shipped:cart.onnx
pose: [0, 0]
height_m: 0.05
least_m_s: 0
