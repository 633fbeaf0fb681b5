# What every closed-loop experiment has. Its arms= may list these controls: intact, disconnected,
# open_loop, time_shuffled, rewired, silenced, replay, no_transmission.
defaults:
  - loop
  - _self_

controls:
  silence: role:looming  # in the arm silenced
  rewiring: 0  # the seed of the arm rewired
traces: []  # rows of trials.parquet to record in full
