# Leaky rate units for populations, from 0 to 1. For eval.arena.
model: rate
tau_ms: 20.0
gain: 3.0  # on the signed shares of a unit's input synapses
step_ms: 2.0
