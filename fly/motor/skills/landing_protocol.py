"""The landing protocol: from level flight to standing, by way of the pilot's handovers."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.motor.intent import Intent
from fly.motor.pilot import FLIGHT, Pilot, PilotState
from fly.motor.skills.flight import MAX_SPEED_CM_S
from fly.motor.skills.flight_protocol import cruising
from fly.motor.skills.protocol import DIVERGED, Score, SkillProtocol, is_standing
from fly.motor.starts import draw_load

MAX_TOUCHDOWN_CM_S = 7.0
REACH_TICKS = clock.ticks_covering(2.0)
STAND_TICKS = clock.ticks_covering(0.5)


class Touchdown(struct.PyTreeNode):
    """A record of the first touch of the floor, which is updated at each tick."""

    ticks: Int[Array, ""]  # ticks since the touch, counting its own tick, or 0 before it
    speed_cm_s: Float[Array, ""]  # the mean over the last whole tick before the touch
    feet_first: Bool[Array, ""]  # whether the feet touched first, with the wings still beating
    body_contact: Bool[Array, ""]  # whether anything but a foot has touched at any time

    @classmethod
    def start(cls) -> "Touchdown":
        return cls(jnp.int32(0), jnp.float32(0), jnp.array(False), jnp.array(False))

    def update(self, motion: Motion, wings_open: Bool[Array, ""]) -> "Touchdown":
        before, touches = self.ticks > 0, motion.grounded.any()
        clean = touches & wings_open & ~motion.body_contact[motion.grounded.argmax()]
        speed_cm_s = jnp.linalg.norm(motion.velocity_cm_s)
        return Touchdown(
            ticks=self.ticks + (before | touches),
            speed_cm_s=jnp.where(before | touches, self.speed_cm_s, speed_cm_s),
            feet_first=jnp.where(before, self.feet_first, clean),
            body_contact=self.body_contact | motion.body_contact.any(),
        )


def approach(
    pilot: Pilot, key: PRNGKeyArray, active: Array | bool, highest_cm: float = 12.0
) -> tuple[PilotState, Intent]:
    """A cruising fly, and an intent to touch down at 2 to 6 cm/s.

    The fly has a random speed, and a random height between 1 cm and `highest_cm`.
    """
    load_key, draw_key, cruise_key = jax.random.split(key, 3)
    height, speed, touchdown = jax.random.uniform(draw_key, (3,))
    height_cm, speed_cm_s = 1 + (highest_cm - 1) * height, MAX_SPEED_CM_S * speed
    state = cruising(pilot, cruise_key, height_cm, speed_cm_s, draw_load(load_key), active)
    intent = Intent(heading_rad=state.goal.heading_rad, touchdown_cm_s=2 + 4 * touchdown)
    return pilot.init(state, FLIGHT), intent


def trial(pilot: Pilot, key: PRNGKeyArray, active: Array) -> dict[str, Array]:
    start_key, noise_key = jax.random.split(key)
    start, intent = approach(pilot, start_key, active)

    def tick(carry: tuple, key: PRNGKeyArray) -> tuple[tuple, Array]:
        state, touch, stands = carry
        going = active & (touch.ticks <= STAND_TICKS)
        state, motion = pilot.step(state, intent, key, going)
        stands = jnp.where(going, is_standing(state.motor, motion), stands)
        return (state, touch.update(motion, state.motor.wings_open), stands), touch.ticks == 0

    keys = jax.random.split(noise_key, REACH_TICKS + STAND_TICKS)
    carry = start, Touchdown.start(), jnp.array(False)
    (state, touch, stands), in_air = jax.lax.scan(tick, carry, keys)
    touched, stands = touch.ticks > STAND_TICKS, stands & (touch.ticks > STAND_TICKS)
    gentle = touched & (touch.speed_cm_s <= MAX_TOUCHDOWN_CM_S)
    return {
        "success": touch.feet_first & gentle & stands,
        "feet_first": touch.feet_first,
        "gentle": gentle,
        "standing": stands,
        "struck": touch.body_contact,
        "load": start.motor.body.load,
        "height_cm": start.motor.body.height_cm,
        "cruise_cm_s": start.motor.goal.speed_cm_s,
        "wanted_touchdown_cm_s": intent.touchdown_cm_s,
        "touchdown_cm_s": jnp.where(touched, touch.speed_cm_s, jnp.nan),
        "descent_s": jnp.where(touched, in_air.sum() * clock.TICK_S, jnp.nan),
        "diverged": state.motor.body.diverged,
    }


SCORES = (
    Score("success", "all of the next three"),
    Score("feet_first", "feet first, with beating wings"),
    Score("gentle", "touchdown at 7 cm/s or less"),
    Score("standing", "standing 0.5 s later"),
    Score("touchdown_cm_s", "touchdown speed, cm/s"),
    Score("struck", "more than feet touched at some time"),
)
PROTOCOL = SkillProtocol("landing", trial, (*SCORES, DIVERGED))
