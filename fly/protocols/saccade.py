"""The saccade protocol: a sphere comes at a cruising fly."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly.body import BodyState, Motion
from fly.body.state import wrapped
from fly.controls import CONTROLS
from fly.errors import require_choice, require_range
from fly.loop import FlyState, Loop
from fly.motor.readout import Steering
from fly.protocols.encounter import Move, course_change_deg, in_cruise, outcome_of
from fly.senses.looming import Sight
from fly.world.sphere import FOLLOW_THROUGH_S, RADIUS_CM, Sphere

# What an arm does with the side that the readout picks. With 0 the brain says when, and a coin
# which way.
SIGNS = {"toward": -1.0, "random_side": 0.0}
ARMS = *CONTROLS, *SIGNS
SIDES = {"left": 1, "right": -1}
PATH_POINTS = 48


@dataclass(frozen=True)
class Condition:
    arm: str
    side: str
    bearing_deg: float
    speed_cm_s: float

    def __post_init__(self) -> None:
        require_choice("An arm", self.arm, ARMS)
        require_choice("A side", self.side, SIDES)
        require_range("A bearing in degrees", self.bearing_deg, 0, 180)
        require_range("A speed in cm/s", self.speed_cm_s, 15, 100_000)  # the fly's is 14

    def stimulus(self) -> str:
        return f"sphere {self.side} {float(self.bearing_deg)} {float(self.speed_cm_s)}"

    def plan(self) -> tuple[np.float32, np.float32, Steering]:
        bearing_rad = SIDES[self.side] * math.radians(self.bearing_deg)
        steering = Steering(np.float32(SIGNS.get(self.arm, 1)))
        return np.float32(bearing_rad), np.float32(self.speed_cm_s), steering


class _Record(struct.PyTreeNode):
    clearance_cm: Float[Array, ""]
    struck: Bool[Array, ""]
    move: Move
    path_cm: Float[Array, "point 3"]  # of the head, evenly spaced in time
    velocity_cm_s: Float[Array, "3"]  # in the last tick


def dodge(
    loop: Loop, plan: Any, key: PRNGKeyArray, active: Array
) -> tuple[FlyState, dict[str, Any]]:
    """One trial. It runs on through a hit, so that the clearance says how deep it was."""
    start_key, coin_key, fly_key = jax.random.split(key, 3)
    bearing_rad, speed_cm_s, steering = plan
    steering = steering.replace(bias=(steering.sign == 0) * jax.random.rademacher(coin_key, ()))
    start, intent = in_cruise(loop.pilot, start_key, active)
    shapes = loop.pilot.motor.body.rig.segments[0].shapes
    offset_cm = np.array(next(shape.pos_cm for shape in shapes if shape.name == "head"))

    def head_cm(body: BodyState) -> Array:
        return body.position_cm + body.rotation @ offset_cm

    origin_cm, goal = head_cm(start.motor.body), start.motor.goal.replace(climb_cm_s=0.0)
    azimuth_rad = goal.heading_rad + bearing_rad
    sphere = Sphere.aimed_at(origin_cm, goal.velocity_cm_s, azimuth_rad, speed_cm_s)
    duration_s = sphere.arrival_s + FOLLOW_THROUGH_S

    def sight_at(time_s: Float[Array, ""]) -> Sight:
        return Sight(sphere.centre_cm(time_s), RADIUS_CM)

    def watch(
        record: _Record, before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[_Record, Array]:
        now_cm = head_cm(after.body)
        gap_cm = sphere.clearance_cm(before.time_s, head_cm(before.body), after.time_s, now_cm)
        ahead = np.linspace(0, 1, PATH_POINTS)[:, None] * duration_s > before.time_s
        record = _Record(
            clearance_cm=jnp.minimum(record.clearance_cm, gap_cm),
            struck=record.struck | motion.struck.any(),
            move=record.move.update(before, after),
            path_cm=jnp.where(ahead, (now_cm - origin_cm)[None], record.path_cm),
            velocity_cm_s=motion.velocity_cm_s,
        )
        return record, after.body.diverged | (after.time_s >= duration_s)

    path_cm = jnp.zeros((PATH_POINTS, 3))
    first = _Record(jnp.float32(jnp.inf), jnp.array(False), Move.start(), path_cm, jnp.zeros(3))
    fly, record = loop.run(start, intent, sight_at, first, watch, fly_key, active, steering)

    hit, move = (record.clearance_cm < 0) & ~fly.body.diverged, record.move
    left = jnp.cross(jnp.array([0.0, 0.0, 1.0]), goal.course)
    return fly, {
        "outcome": outcome_of(fly, hit, record.struck),
        "hit": hit,
        "clearance_cm": record.clearance_cm,
        "saccades": fly.moves,
        "turn_deg": jnp.degrees(wrapped(move.heading_rad - goal.heading_rad)),  # as asked for
        "course_change_deg": course_change_deg(start, record.velocity_cm_s),
        "lead_time_ms": 1000 * (sphere.arrival_s - move.time_s),
        "arrival_s": sphere.arrival_s,
        "path_ahead_cm": record.path_cm @ goal.course,
        "path_left_cm": record.path_cm @ left,
        "path_up_cm": record.path_cm[:, 2],
    }
