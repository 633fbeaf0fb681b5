# The brain of "A Fly's Day", second version, which was calmed in these two ways.
defaults:
  - plain
  - _self_

sign:
  - {neurons: "transmitter:serotonin", value: 0}
adaptation:
  - {rise_mv: 0.05, decay_ms: 200}
