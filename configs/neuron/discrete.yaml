# Toy neurons that fire when their potential reaches 1. eval.robot uses them.
model: discrete
decay: 0.94
gain: 3.0  # the sum of each neuron's input weights
kick: 1.1  # A kick adds this to a sensory neuron's potential.
chance: 0.6  # The chance of a kick in each update is this times the neuron's stimulus.
refractory: 3  # in updates
step_ms: 10.0
