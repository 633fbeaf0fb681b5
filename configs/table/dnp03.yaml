# @package _global_
# One DNp03 and the wings' steering motor neurons, as "A Fly's Day" ran them on BANC v888. It gave
# rates only for the silent ones: b3 and i1 of the other side fired. 170 Hz is its DNp03 in a loom.
defaults:
  - override /preset: plain
  - _self_

trials: 10
duration_ms: 1000
table:
  needs:
    role:looming: a brain, since in a cord alone DNp03's side is its axon's, which has crossed
    role:wing_steering: a nerve cord, such as one joined by connectome.cord=
  rows:
    - neurons: "DNp03@side:left"
      rates_hz: [170]
      published_hz:
        "b3%@role:wing_steering@side:right": [null]
        "i1%@role:wing_steering@side:right": [null]
        "b1%@role:wing_steering@side:right": [null]
        "b3%@role:wing_steering@side:left": [0]
        "i1%@role:wing_steering@side:left": [0]
        "b1%@role:wing_steering@side:left": [0]
    - neurons: "DNp03@side:right"
      rates_hz: [170]
      published_hz:
        "b3%@role:wing_steering@side:left": [null]
        "i1%@role:wing_steering@side:left": [null]
        "b1%@role:wing_steering@side:left": [null]
        "b3%@role:wing_steering@side:right": [0]
        "i1%@role:wing_steering@side:right": [0]
        "b1%@role:wing_steering@side:right": [0]
