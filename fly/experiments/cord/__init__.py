"""The motor neurons of the nerve cord move the legs, the wings or the jump muscles.

There are three experiments. Each has one file for its settings and report, and one for its trial.
In `motor_pools` and `cord_trial`, motor pools set the walk or the wings' amplitude. In `rhythm` and
`rhythm_trial` they move single joints, and `rhythmicity` measures any rhythm. In `jump` and
`jump_trial`, the jump muscles alone launch the fly.

The decoders are in `pools` and, for the jump, `twitch`. `muscles` maps motor neurons to joints.

`motor=cord` gives other experiments such a fly. `motor_choice` has that setting, `cord_decoder`,
`cord_pilot` and `height_command` its parts, and `muscle_report` its measures.
"""
