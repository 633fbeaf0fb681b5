# The trigger of "A Fly's Day", then a turn with a burst of speed and a climb.
neurons: role:saccade  # a selector; each side's mean rate is read
filter_ms: 50.0
threshold_hz: 60.0  # A saccade begins when the two sides' rates differ by more than this.
pause_s: 0.3
turn_deg: 90.0
speed_cm_s: 50.0
rise_cm: 2.0
