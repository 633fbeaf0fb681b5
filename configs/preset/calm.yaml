# The mildest change found that stops odour from igniting the brain. docs/results.md has its cost.
defaults:
  - plain
  - _self_

sign:
  - {neurons: "role:runaway", value: -1}
