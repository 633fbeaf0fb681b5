"""The swatter protocol: one swing at one fly, which stands or cruises."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.body.state import wrapped
from fly.controls import CONTROLS
from fly.errors import require_choice, require_range
from fly.loop import FlyState, Loop
from fly.motor.pilot import Intent
from fly.motor.starts import standing
from fly.protocols.encounter import Move, course_change_deg, in_cruise, outcome_of
from fly.protocols.takeoff import Jump
from fly.senses.looming import Sight
from fly.trees import choose
from fly.world.swatter import DIRECTIONS, RADIUS_CM, Swing

PATHS = "receding", "passing"  # the arms in which the disc is not aimed at the fly
ARMS = *CONTROLS, *PATHS


@dataclass(frozen=True)
class Condition:
    arm: str
    direction: str
    speed_cm_s: float

    def __post_init__(self) -> None:
        require_choice("An arm", self.arm, ARMS)
        require_choice("A direction", self.direction, DIRECTIONS)
        require_range("A speed in cm/s", self.speed_cm_s, 1, 100_000)

    def stimulus(self) -> str:
        return f"swatter {self.direction} {float(self.speed_cm_s)}"

    def plan(self) -> Swing:
        path = self.arm if self.arm in PATHS else "direct"
        return Swing.plan(self.direction, self.speed_cm_s, path)


class _Record(struct.PyTreeNode):
    hit: Bool[Array, ""]
    struck: Bool[Array, ""]
    jump: Jump  # kept as it was once the fly is airborne
    move: Move
    velocity_cm_s: Float[Array, "3"]  # in the last tick


def swat(
    loop: Loop, swing: Swing, key: PRNGKeyArray, active: Array, flying: bool = False
) -> tuple[FlyState, dict[str, Any]]:
    """One trial. It ends at a hit, or a quarter of a second after the disc reaches its aim."""
    start_key, fly_key = jax.random.split(key)
    if flying:
        start, intent = in_cruise(loop.pilot, start_key, active)
    else:
        if shortcuts := loop.pilot.motor.body.shortcuts:
            loop = loop.replace(pilot=loop.pilot.sparing())
        stood = standing(loop.pilot.motor, start_key, active=active, settled=shortcuts)
        start, intent = loop.pilot.init(stood), Intent()
    body = start.motor.body
    # At a flying fly, the disc is aimed where a straight flight will have taken it.
    lead_cm = start.motor.goal.velocity_cm_s.at[2].set(0) * jnp.nan_to_num(swing.arrival_s)
    swing = swing.aimed_at(body.position_cm + lead_cm, body.heading_rad)

    def sight_at(time_s: Float[Array, ""]) -> Sight:
        return Sight(swing.centre_cm(time_s), RADIUS_CM, is_disc=True)

    def watch(
        record: _Record, before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[_Record, Array]:
        was_cm, now = before.body.position_cm, after.body
        hit = swing.hits(before.time_s, was_cm, after.time_s, now.position_cm) & ~now.diverged
        settled = record.jump.airborne | now.diverged
        jump = choose(settled, record.jump, record.jump.update(motion))
        move = record.move.update(before, after)
        struck = record.struck | motion.struck.any()
        record = _Record(hit, struck, jump, move, motion.velocity_cm_s)
        return record, hit | now.diverged | (after.time_s >= swing.duration_s)

    first = _Record(jnp.array(False), jnp.array(False), Jump.start(), Move.start(), jnp.zeros(3))
    fly, record = loop.run(start, intent, sight_at, first, watch, fly_key, active)

    move = record.move
    jumped = fly.moves > 0 if flying else record.jump.airborne
    time_s = move.time_s if flying else record.jump.lift_off_step * clock.STEP_S
    at_takeoff = {
        "takeoff_ms": 1000 * time_s,
        "lead_time_ms": 1000 * (swing.arrival_s - time_s),
        "size_deg": jnp.degrees(sight_at(time_s).size_rad(move.position_cm)),
        # These two are what the reflex asked for, not what the body did.
        "turn_deg": jnp.degrees(wrapped(move.heading_rad - body.heading_rad)),
        "urgency": fly.intent.urgency,
    }
    if flying:
        at_takeoff["course_change_deg"] = course_change_deg(start, record.velocity_cm_s)
    else:
        at_takeoff |= record.jump.launch(body.heading_rad)
    return fly, {
        "outcome": outcome_of(fly, record.hit, record.struck),
        "hit": record.hit,
        "jumped": jumped,
        "heading_deg": jnp.degrees(body.heading_rad),
        **{name: jnp.where(jumped, x, jnp.nan) for name, x in at_takeoff.items()},
    }


swat_in_flight = functools.partial(swat, flying=True)
