# The thresholds of the second version of "A Fly's Day". The turn is flyloop's own.
filter_ms: 50.0
fast_hz: 30.0
slow_hz: 60.0
turn_deg: 90.0
