"""Experiments on a brain with no body: its response to input, and its return to rest.

`activation` runs such a brain and counts its spikes. For the dose-response experiment, read
`stimuli` for the settings, `schedule` for input spikes from a file, `dose_response` for the run,
and `dose_report` for the tables and figures. `calm` tests whether the brain falls silent after a
stimulus, and `persistent_activity` finds the cells that keep it firing.
"""
