# Lower thresholds. On the partial FlyWire, most bananas are too far away to reach microfly's, and
# the robot stands still.
defaults:
  - microfly
  - _self_

least_odour: 0.0001
weak_odour: 0.002
