"""One trial of the swatter: a single swing at a fly that either stands or cruises."""

from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly import clock
from fly.batch import Condition
from fly.body import Motion, wrapped
from fly.errors import OneOf, Range
from fly.experiments.cord.muscle_report import muscle_columns
from fly.experiments.escape.encounter import (
    Move,
    course_change_deg,
    in_cruise,
    outcome_of,
    waiting,
)
from fly.experiments.escape.swing import Swing, angles_of
from fly.loop import FlyState, Loop, Over, Result, Start, Trial
from fly.loop.controls import ALL_CONTROLS
from fly.motor import Intent, PilotState, standing
from fly.motor.skills.takeoff_protocol import Liftoff
from fly.scene import Point

PATHS = "receding", "passing"  # In these arms the disc is not aimed at the fly.
ARMS = *ALL_CONTROLS, *PATHS


@dataclass(frozen=True)
class SwatterCondition(Condition):
    """An arm, with the direction that the disc comes from and its speed."""

    stimulus_name = "swatter"

    arm: Annotated[str, OneOf(ARMS)]
    direction: str
    speed_cm_s: Annotated[float, Range(1, 100_000)]

    def __post_init__(self) -> None:
        super().__post_init__()
        angles_of(self.direction)

    @property
    def path(self) -> str:
        return self.arm if self.arm in PATHS else "direct"

    def plan(self) -> Swing:
        return Swing.plan(self.direction, self.speed_cm_s, self.path)


@dataclass(frozen=True)
class OffCentreCondition(SwatterCondition):
    """The same, but the passing disc is aimed this far aside. Under its radius, it still hits."""

    miss_cm: float

    def plan(self) -> Swing:
        return Swing.plan(self.direction, self.speed_cm_s, self.path, self.miss_cm)


class SwatterRecord(struct.PyTreeNode):
    heading_rad: Float[Array, ""]  # The fly faced this way at the start.
    course_rad: Float[Array, ""]  # If it was flying, it flew this way.
    liftoff: Liftoff  # It stays as it is once the fly is airborne.
    move: Move
    velocity_cm_s: Point  # the mean over the last tick
    hit: Bool[Array, ""]
    body_contact: Bool[Array, ""]


@dataclass(frozen=True)
class SwatterTrial(Trial[Swing, SwatterRecord, Motion]):
    """One swing, which ends at a hit or a quarter of a second after the disc reaches its aim."""

    flying: bool = False

    def longest_s(self, plan: Swing) -> float:
        return float(plan.duration_s)

    def configure(self, loop: Loop, plan: Swing, key: PRNGKeyArray) -> Loop:
        return loop if self.flying else waiting(loop)

    def start(self, loop: Loop, plan: Swing, key: PRNGKeyArray, active: Array) -> Start:
        pilot, (start_key, fly_key) = loop.controller, jax.random.split(key)
        if self.flying:
            state, intent = in_cruise(pilot, start_key, active)
        else:
            settled = pilot.motor.body.shortcuts
            state = pilot.init(standing(pilot.motor, start_key, active=active, settled=settled))
            intent = Intent()
        swing, record = self.swing_at(state, plan)
        return Start(swing, state, intent, record, fly_key)

    def swing_at(self, state: PilotState, plan: Swing) -> tuple[Swing, SwatterRecord]:
        """The world and the record of a swing that begins now, at a fly in this state."""
        # XLA would otherwise round the heading differently in each arm's program.
        body = jax.lax.optimization_barrier(state.body)
        goal, no = state.motor.goal, jnp.array(False)
        # At a flying fly, the disc is aimed where a straight flight will have taken it.
        lead_cm = goal.velocity_cm_s.at[2].set(0) * jnp.nan_to_num(plan.arrival_s)
        swing = plan.aimed_at(body.position_cm + lead_cm, body.heading_rad)
        nothing_yet = Liftoff.start(), Move.start(), jnp.zeros(3), no, no
        return swing, SwatterRecord(body.heading_rad, goal.heading_rad, *nothing_yet)

    def update(
        self, record: SwatterRecord, before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[SwatterRecord, Over]:
        swing, was_cm, now = after.world, before.body.position_cm, after.body
        record = record.replace(
            liftoff=record.liftoff.until_airborne(motion, now.diverged),
            move=record.move.update(before, after),
            velocity_cm_s=motion.velocity_cm_s,
            hit=swing.hits(before.time_s, was_cm, after.time_s, now.position_cm) & ~now.diverged,
            body_contact=record.body_contact | motion.body_contact.any(),
        )
        return record, record.hit | now.diverged | (after.time_s >= swing.duration_s)

    def result(self, record: SwatterRecord, fly: FlyState) -> Result:
        swing, move, liftoff = fly.world, record.move, record.liftoff
        jumped = fly.moves > 0 if self.flying else liftoff.airborne
        time_s = move.time_s if self.flying else liftoff.lift_off_step * clock.STEP_S
        at_takeoff = {
            "takeoff_ms": 1000 * time_s,
            "lead_time_ms": 1000 * (swing.arrival_s - time_s),
            "size_deg": jnp.degrees(swing.visible_object(time_s).size_rad(move.position_cm)),
            # These two are what the decoder asked for, and not what the body did.
            "turn_deg": jnp.degrees(wrapped(move.heading_rad - record.heading_rad)),
            "urgency": fly.intent.urgency,
        }
        if self.flying:
            change_deg = course_change_deg(record.course_rad, record.velocity_cm_s)
            at_takeoff["course_change_deg"] = change_deg
        else:
            at_takeoff |= liftoff.launch(record.heading_rad)
        return {
            "outcome": outcome_of(fly, record.hit, record.body_contact),
            "hit": record.hit,
            "jumped": jumped,
            "heading_deg": jnp.degrees(record.heading_rad),
            **{name: jnp.where(jumped, x, jnp.nan) for name, x in at_takeoff.items()},
            **({} if self.flying else muscle_columns(fly, liftoff)),
        }


swat = SwatterTrial()
