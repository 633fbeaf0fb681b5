defaults:
  - living
  - _self_

trials: 16  # for each steering and arm
steering: [told, smell, raw]
arms: [intact, no_odour, swapped, no_transmission]
start_cm: [3, 6]  # The least and the greatest starting distance from the first food.
limit_s: 10
table:
  foods_cm: [[0, 0]]
  tastes: [sweet]
senses:
  looming: false
physiology:
  first_hunger: 1.0
