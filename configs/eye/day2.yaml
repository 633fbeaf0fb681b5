# As in the second version of "A Fly's Day". docs/models.md has the equations.
max_rate_hz: 100.0
full_growth_rad_s: 2.0
size_gain: 1.0
best_size_deg: 60.0
size_sd_deg: 15.0
min_growth_rad_s: 0.2
overlap_rad: 0.25
rear_limit_rad: 2.5
overhead_ratio: 0.6
