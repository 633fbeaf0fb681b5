# Leaky rate units that stand for populations, with activities from 0 to 1. eval.arena uses them.
model: rate
tau_ms: 20.0
gain: 3.0  # It multiplies each weight, which is a signed fraction of the unit's input synapses.
step_ms: 2.0
