# MaleCNS v1.0, the brain and nerve cord of a male.
defaults:
  - roles: malecns
  - _self_

source: malecns
path: null  # a folder with the official files; null downloads them
