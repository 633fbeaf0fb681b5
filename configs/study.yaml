# What the closed-loop commands with other senses or bodies have. Their arms= may list these
# controls: intact, disconnected, open_loop, time_shuffled, rewired, silenced, replay, no_transmission.
defaults:
  - run
  - brain
  - _self_

connectome:
  extended: true  # if it is the synthetic one
latency:  # in multiples of 100 us
  sensory_us: 0
  motor_us: 0
controls:
  silence: ???  # in the arm silenced
  rewiring: 0  # the seed of the arm rewired
  rewirings: 1  # its trials take turns among so many graphs, and its intervals cover their spread
traces: []  # rows of trials.parquet to record in full
