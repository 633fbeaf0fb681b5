# Shiu et al. 2024. Potentials are relative to rest.
membrane_ms: 20.0
synapse_ms: 5.0
threshold_mv: 7.0
synapse_mv: 0.275
input_mv: 68.75
delay_ms: 1.8
refractory_ms: 2.2
