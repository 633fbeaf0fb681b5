# Pugliese et al. 2025. For eval.rhythm. Pairs are a mean and a standard deviation, drawn for each
# neuron in each trial.
model: pugliese
tau_ms: [20, 2]
slope: [1, 0.1]
threshold: [7.5, 0.6]
max_hz: [200, 10]
weight: 0.03  # of a synapse
step_ms: 0.2
