# Toy neurons that fire at 1. For eval.robot.
model: discrete
decay: 0.94
gain: 3.0  # the sum of each neuron's input weights
kick: 1.1  # to a sensory neuron...
chance: 0.6  # ...with this chance, times its stimulus
refractory: 3  # updates
step_ms: 10.0
