# What the commands with a fly on a table have. docs/day.md explains them. Besides the controls,
# arms= may list no_odour and swapped (the antennae).
defaults:
  - experiment
  - override /preset: calm
  - _self_

connectome:
  extended: true  # if it is the synthetic one
  roles:
    proboscis: role:feeding  # MN9 alone is silent in some graphs
spare_rest: true  # no physics for a fly that has come to rest
wake_load: 0.001  # until its load changes by this share of its own mass, or anything else reaches it

table:
  half_size_cm: [34, 22]
  foods_cm: [[-18, 6], [18, -15], [-27, -12], [8, 18]]
  tastes: [sweet, bitter, sweet, bitter]
  shuffle_tastes: true  # among the places, for each fly
  radius_cm: 0.45
  volume_ul: 0.6
  odour_reach_cm: 10.0  # a food's odour falls by a factor of e over this
  light: 0.65
  refill_every_s: null
  move_every_s: null  # to random places

senses:
  # true or false; null is on if the connectome has the role.
  looming: null
  odour: null
  taste: null
  light: null
  touch: null
  wing: null
  haltere: null
  odour_hz: 30.0  # at a food
  odour_contrast: 500.0  # multiplies the antennae's difference; 1 is the true one
  taste_hz: 150.0
  light_hz: 20.0
  touch_hz: 50.0
  wing_hz: 100.0
  haltere_hz: 100.0
  haltere_full_rad_s: 20.0
  go_hz: 150.0  # to P9, while there is a goal
  bearing_hz: 200.0  # to DNa02 on the goal's side, when the fly is told
  bearing_full_rad: 0.8
  far_hz: 100.0  # to DNg02, while the goal is far

forager:
  walk_hz: 7.0  # oDN1 starts the walk above this, and stops it below stand_hz
  stand_hz: 5.0
  walk_cm_s: 2.0
  fly_hz: 40.0  # DNg02 starts a flight above this, and ends it below half of this
  fly_cm_s: 14.0
  muscle_hz: 40.0  # activation is 1 - exp(-rate / this)
  told_hz: 150.0  # the difference between the DNa02s for a full turn
  raw_hz: 30.0
  smell_gain: 3.0
  flee_s: 0.6

physiology:
  swallowing: assisted  # or neurons, or "off"
  digestion: true
  energy: true
  hunger: true
  satiety: true
  fatigue: true
  mass: true
  crop_ul: 0.15
  gut_ul: 0.2
  pump_ul_s: 0.042
  passage_ul_s: 0.008
  absorption_ul_s: 0.006
  first_energy: 35.0
  first_hunger: 0.4
  hunger_per_s: 0.022222
  relief_per_s: 0.2
  cost_scale: 15.0
