defaults:
  - study
  - _self_

trials: 1  # nothing in it is random
arms: [intact]
sides: [both, left, right]  # of the giant fibers that fire, once
junctions: [true, false]  # the gap junction from the giant fiber to TTMn
postures: [plain, crouch, extensor, crouch_extensor]  # the later ones with the first side and junction
damping_share: 0.1  # of flybody's, in the middle legs
physics_step_us: 10  # at 100 the feet chatter, and the jump is a little longer
twitch:
  peak_un: 101.0
  rise_ms: 8.2
help:
  # Coxa, coxa twist, femur and tibia of the front, middle and hind legs.
  crouch_rad: [0.74, -0.61, -0.15, 0.4, 0.34, -0.54, 0.04, -0.04, 0.45, -0.02, -0.18, 0.19]
  extension_rad: 0.74  # of the middle tibiae's servos, at the twitch's peak
latency:
  motor_us: 800  # from a TTMn spike to the muscle
controls:
  silence: role:giant_fiber
