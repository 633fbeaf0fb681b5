# The fly is tethered.
name: wings
neurons: role:flight  # DNg02
rates_hz: [0, 10, 20, 40, 60, 100]
scale_hz: 40.0  # a pool's activation is 1 - exp(-its mean rate / this)
