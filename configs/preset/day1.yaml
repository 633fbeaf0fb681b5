# The brain of "A Fly's Day", first version, which is the plain model.
defaults:
  - plain
