"""Screens activate or silence each of many cell types, and rank them by their effects.

Read `screen` for the whole command and its report, and `settings` for its settings. `readout`
measures the effects on a readout's rate in a brain with no body, and `escape` measures the effects
on escape from the swatter. `candidates` groups the neurons to screen and has the statistical tests.
"""
