format_version: 1
experiment: eval.activate
command: python -m eval.activate stimulus.neurons=file:ids.txt duration_ms=20 trials=7
  chunk=2 out=unfinished_activate
directory: /released
config:
  out: unfinished_activate
  seed: 0
  trials: 7
  backend: native
  chunk: 2
  logger:
    name: none
    project: flyloop
    entity: null
    mode: null
    group: null
    patience_s: 90.0
  resume: null
  require_evidence: null
  connectome:
    source: synthetic
    path: null
    roles:
      looming:
      - LC4
      - LPLC1
      - LPLC2
      - LPLC4
      looming_size: LPLC2
      escape:
      - DNp01
      - DNp04
      - DNp11
      giant_fiber: DNp01
      saccade: DNp03
      descending: superclass:descending
      p9: DNp09
      walk: DNg97
      sugar: shiu_group:sugar
      bitter: shiu_group:bitter
      water: null
      ir94e: null
      proboscis: CB0701
      feeding: CB0701
      mn9: CB0701
      jo_ce: null
      jo_f: null
      abn1: null
      odour: class:olfactory
      odour_local: class:ALLN
      odour_projection: class:ALPN
      runaway: odour_local
      food_odour: odour_receptor
      light: ocellar
      visual: ocellar
      wind: wind
      looming_speed: LC4
      steer: DNa02
      flight: DNg02%
      stride: DNg100
      pump: CB0700
      leg_touch: leg_bristle
      wing_sense: wing_sensor
      haltere_sense: haltere_sensor
      jump: TTMn
      wing_power:
      - DLMn c-f
      - DVMn 1a-c
      wing_steering: b2 MN
      wing_turn: b2 MN
      leg_motor:
      - flexor MN
      - extensor MN
    extended: false
  neuron:
    membrane_ms: 20.0
    synapse_ms: 5.0
    threshold_mv: 7.0
    synapse_mv: 0.275
    input_mv: 68.75
    delay_ms: 1.8
    refractory_ms: 2.2
  preset:
    silence: null
    activate: []
    scale: []
    sign: []
    gap: []
    adaptation: []
    cut: false
    shuffle: null
  silence: null
  activate: null
  scale: null
  sign: null
  gap: null
  adaptation: null
  cut: false
  shuffle: null
  stimulus:
    neurons: file:ids.txt
    rate_hz:
    - 100.0
    mix: []
    spikes: null
  table:
    rows: []
  readout: null
  duration_ms: 20.0
  record: rates
provenance:
  backend: native
  evidence:
    neuron -> neuron (the connectome's wiring): synthetic
  connectome: synthetic
  sha256:
    connectome: 196b0e5fff73eac8d6bdb47b3ed524edd28bcd7dba5aa7821db1342f9485a0e9
  device: cpu
  devices: 1
  cores: 2
  python: 3.11.7
  packages:
    flyloop: 0.1.0
    jax: 0.10.2
    jaxlib: 0.10.2
    mujoco-core: 4.2.0
    mujoco-mjx: 4.2.0
    brax: 0.14.2
    numba: 0.68.1
    numpy: 2.3.5
