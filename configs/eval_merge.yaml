defaults:
  - run
  - _self_

runs: ???  # the out= of a sweep, a run folder, or a list of either
file: trials  # The table to merge. It can be any that the runs have, such as rates.
skip_unfinished: false
trials: 1  # not used
