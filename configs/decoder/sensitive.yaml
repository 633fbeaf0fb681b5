# On the partial FlyWire, most bananas are too far for microfly's thresholds, and the robot stands.
defaults:
  - microfly
  - _self_

least_odour: 0.0001
weak_odour: 0.002
