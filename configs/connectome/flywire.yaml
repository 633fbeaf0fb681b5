# FlyWire 783, the brain of a female, as Shiu et al. 2024 prepared it.
defaults:
  - roles: flywire
  - _self_

source: flywire
path: null  # a folder with the official files; null downloads them
