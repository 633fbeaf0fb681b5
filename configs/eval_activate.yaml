defaults:
  - run
  - connectome: synthetic
  - neuron: shiu
  - _self_

trials: 10
duration_ms: 1000
stimulus:
  neurons: null  # a selector; with neither this nor spikes, role:looming
  rate_hz: 100
  spikes: null  # a table of input events: neuron_id, time_ms
silence: null
record: rates  # or spikes
