defaults:
  - run
  - connectome: synthetic
  - _self_

select: LC4
top: 12  # rows in each printed table; the saved ones are whole
trials: 1  # not used
