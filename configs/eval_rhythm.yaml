defaults:
  - study
  - override neuron: pugliese
  - _self_

trials: 8  # Each trial draws every neuron's parameters anew.
neurons: role:stride  # DNg100
drives: [250]  # The levels of steady input to those neurons.
arms: [intact, rewired]
duration_s: 2
joints:
  # These selectors are for a connectome that lacks MANC's annotations `neuromere` and `muscle`.
  legs: {T1: null, T2: null, T3: null}
  pools:
    promotor: null
    remotor: null
    trochanter_extensor: null
    trochanter_flexor: null
    tibia_extensor: null
    tibia_flexor: null
  scale_hz: 40.0  # a pool's activation is 1 - exp(-its mean rate / this)
  reach_rad: 0.5  # A joint turns this far when one of its two pools is fully active.
controls:
  silence: ${neurons}
