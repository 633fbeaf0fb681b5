steps: 500000  # wingbeats, summed over the environments
envs: 256
unroll: 16
minibatches: 8
epochs: 5
learning_rate: 1.0e-3  # falls linearly to a tenth
discount: 0.96
gae_lambda: 0.9
entropy_cost: 1.0e-3
clip: 0.2
exploration: 0.45
policy_hidden: [128, 128]
value_hidden: [128, 128]
