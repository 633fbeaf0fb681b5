defaults:
  - run
  - brain
  - _self_
  - table: none  # shiu, p9 or banc: published rows in place of the stimulus

trials: 10
duration_ms: 1000
stimulus:
  neurons: null  # a selector; with neither this nor spikes, role:looming
  rate_hz: 100  # or a list, to sweep
  mix: []  # selectors; each in turn joins the neurons, at the same rate
  spikes: null  # a table of input events: neuron_id, time_ms
readout: null  # selectors, each reported apart; null reports the neurons that fire most
record: rates  # or spikes
