# The model of Pugliese et al. 2025, which eval.rhythm uses. Each pair is a mean and a standard
# deviation, from which a value is drawn for each neuron in each trial.
model: pugliese
tau_ms: [20, 2]
slope: [1, 0.1]
threshold: [7.5, 0.6]
max_hz: [200, 10]
weight: 0.03  # the weight of one synapse
step_ms: 0.2
