# The settings of the commands with a fly on a table. docs/day.md explains them. Besides the usual
# controls, arms= may list no_odour, and swapped, which exchanges the two antennae.
defaults:
  - experiment
  - override /preset: calm
  - _self_

connectome:
  extended: true  # The synthetic connectome gets steering, more senses and a nerve cord.
  roles:
    proboscis: role:feeding  # MN9 alone is silent in some graphs
spare_rest: true  # Skip the physics of a fly that has come to rest.
# A resting fly wakes if its load changes by over this fraction of its own mass, or if anything else
# disturbs it.
wake_load: 0.001

table:
  half_size_cm: [34, 22]
  foods_cm: [[-18, 6], [18, -15], [-27, -12], [8, 18]]
  tastes: [sweet, bitter, sweet, bitter]
  shuffle_tastes: true  # Each fly has the tastes shuffled among the positions.
  radius_cm: 0.45
  volume_ul: 0.6
  odour_reach_cm: 10.0  # A food's odour falls by a factor of e over this distance.
  light: 0.65
  refill_every_s: null
  move_every_s: null  # The foods move to random positions this often.

senses:
  # Each sense is true or false. With null it is on if the connectome has its role.
  looming: null
  odour: null
  taste: null
  light: null
  touch: null
  wing: null
  haltere: null
  odour_hz: 30.0  # at a food
  odour_contrast: 500.0  # It multiplies the difference between the antennae. 1 is the true one.
  taste_hz: 150.0
  light_hz: 20.0
  touch_hz: 50.0
  wing_hz: 100.0
  haltere_hz: 100.0
  haltere_full_rad_s: 20.0
  go_hz: 150.0  # P9 gets this while there is a goal.
  bearing_hz: 200.0  # DNa02 on the goal's side gets up to this, if the fly is told the bearing.
  bearing_full_rad: 0.8
  far_hz: 100.0  # DNg02 gets this while the goal is far.

forager:
  walk_hz: 7.0  # oDN1 starts the walk above this, and stops it below stand_hz
  stand_hz: 5.0
  walk_cm_s: 2.0
  fly_hz: 40.0  # DNg02 starts a flight above this, and ends it below half of this
  fly_cm_s: 14.0
  muscle_hz: 40.0  # A muscle's activation is 1 - exp(-rate / this).
  told_hz: 150.0  # This difference between the two DNa02s gives a full turn.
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
