# Pollen Robotics' robot_walk.xml with alpha_walking.onnx. It has not been run with flyloop.
defaults:
  - microduck
  - _self_

pose: [0, -0.0873, -0.4579, -0.0049, 0.453, 0.3491, 0.3491, 0, 0, 0, 0.0873, 0.4579, 0.0049, -0.453]
height_m: 0.125
least_m_s: 0
