defaults:
  - run
  - connectome: synthetic
  - _self_

select: LC4
top: 12  # The number of rows in each printed table. The saved tables are complete.
trials: 1  # not used
