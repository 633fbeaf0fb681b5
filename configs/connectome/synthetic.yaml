# A graph that flyloop generates. Results on it say nothing about real flies.
defaults:
  - roles: synthetic
  - _self_

source: synthetic
path: null
extended: false  # add steering, more senses and a nerve cord
