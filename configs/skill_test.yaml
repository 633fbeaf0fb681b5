# The settings of every command that tests skills.
defaults:
  - run
  - motor
  - _self_

trials: 256
flybody: null  # the path of fruitfly.xml, to test the unreduced flybody in place of the rig
traces: []  # rows of trials.parquet to record in full
