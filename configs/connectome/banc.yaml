# BANC v888, the brain and nerve cord of a female.
defaults:
  - roles: banc
  - _self_

source: banc
path: null  # a folder with the official files; null downloads them
