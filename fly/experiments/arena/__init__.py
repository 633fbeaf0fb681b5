"""A circuit of rate neurons flies a point through an arena.

Read `world` for the point's physics and the sphere that passes it, `eye` for the circuit's input,
and `decoder` for its output. `trial` has one trial and its measures, and `experiment` cuts the
circuit out of the connectome and has the settings and the report.
"""
