# The motor neurons of a nerve cord, and the activity at which each takes effect.
jump: role:jump
power: role:wing_power
turn: role:wing_turn
jump_at: 0.008
power_scale: 0.018
turn_scale: 0.008
