# What every command with a closed loop has.
defaults:
  - run
  - motor
  - brain
  - eye: day2
  - _self_

# In multiples of 100 us.
latency:
  sensory_us: 0  # from the eye to the looming neurons
  motor_us: 0  # from a spike to the readout
