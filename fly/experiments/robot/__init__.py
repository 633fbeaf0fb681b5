"""A connectome steers a walking robot toward a smell.

Read `world` for the room, the banana and the robot's senses, `decoders` for how neurons give a
command, and `servos` for how the robot follows it. `onnx_policy` loads the robot's walking policy.
`trial` has one trial and its measures, and `experiment` has the settings and the report.
"""
