# @package _global_
# Does DNp07 tell LPLC4 of both eyes from that of one, as a command to land would? The figures are
# those of "A Fly's Day", which gave no input rate. Its other looms had 100 Hz.
defaults:
  - override /preset: plain
  - _self_

trials: 10
duration_ms: 1000
table:
  rows:
    - neurons: "LPLC4@side:left"
      rates_hz: [100]
      published_hz: {"DNp07@side:left": [70], "DNp07@side:right": [0]}
    - neurons: "LPLC4@side:right"
      rates_hz: [100]
      published_hz: {"DNp07@side:left": [null], "DNp07@side:right": [null]}
    - neurons: LPLC4
      rates_hz: [100]
      published_hz: {"DNp07@side:left": [79], "DNp07@side:right": [80]}
