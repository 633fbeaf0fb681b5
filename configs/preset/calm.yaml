# The mildest change found that stops odour from setting off runaway activity. docs/results.md
# describes its cost.
defaults:
  - plain
  - _self_

sign:
  - {neurons: "role:runaway", value: -1}
