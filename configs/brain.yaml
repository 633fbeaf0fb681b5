# The settings of every command that has a brain. The interventions are all off by default, and
# docs/brain.md explains them.
defaults:
  - connectome: synthetic
  - neuron: shiu
  - preset: plain
  - _self_

silence: null
activate: {neurons: null, rate_hz: null, start_ms: null, stop_ms: null, pulse_ms: null, every_ms: null}
scale: {by: null, pre: null, post: null}
sign: {neurons: null, value: null}
gap: {pre: null, post: null, same_side: null, rise_mv: null, delay_ms: null}
adaptation: {rise_mv: null, neurons: null, decay_ms: null}
cut: false
shuffle: null  # A seed with which to rewire the connectome. null or false leaves it as it is.
