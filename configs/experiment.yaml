# What every closed-loop experiment has. Its arms= may list these controls: intact, disconnected,
# open_loop, time_shuffled, rewired, silenced, replay, no_transmission.
defaults:
  - loop
  - _self_

controls:
  silence: role:looming  # in the arm silenced
  rewiring: 0  # the seed of the arm rewired
  rewirings: 1  # its trials take turns among so many graphs, and its intervals cover their spread
traces: []  # rows of trials.parquet to record in full
