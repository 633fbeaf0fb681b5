# The fly walks freely.
name: legs
neurons: role:stride  # DNg100
rates_hz: [0, 50, 100, 150, 250]
scale_hz: 4.0  # a pool's activation is 1 - exp(-its mean rate / this)
