defaults:
  - study
  - _self_

trials: 1  # Nothing in this experiment is random.
arms: [intact]
sides: [both, left, right]  # The giant fibers on these sides fire once.
junctions: [true, false]  # Whether the giant fiber has its gap junction to TTMn.
# Every posture but the first runs only with the first of `sides` and of `junctions`.
postures: [plain, crouch, extensor, crouch_extensor]
damping_share: 0.1  # The damping of the middle legs, as a fraction of flybody's.
physics_step_us: 10  # At 100 the feet chatter, and the jump is a little longer.
twitch:
  peak_un: 101.0
  rise_ms: 8.2
help:
  # Coxa, coxa twist, femur and tibia of the front, middle and hind legs.
  crouch_rad: [0.74, -0.61, -0.15, 0.4, 0.34, -0.54, 0.04, -0.04, 0.45, -0.02, -0.18, 0.19]
  extension_rad: 0.74  # The servos of the middle tibiae extend this far at the twitch's peak.
latency:
  motor_us: 800  # from a TTMn spike to the muscle
controls:
  silence: role:giant_fiber
