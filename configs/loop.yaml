# The settings of every command that has a closed loop.
defaults:
  - run
  - motor
  - brain
  - eye: day2
  - _self_

# Both delays must be multiples of 100 us.
latency:
  sensory_us: 0  # from the eye to the looming neurons
  motor_us: 0  # from a spike to the readout
