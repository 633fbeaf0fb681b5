"""The swatter protocol: one swing at one standing fly, and sweeps of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from numpy.typing import NDArray

from fly import clock
from fly.body import Motion
from fly.errors import require_choice, require_range
from fly.loop import FlyState, Loop
from fly.motor.stance import stand
from fly.motor.takeoff_trial import Flight
from fly.motor.wingbeat import tilt_from_hover_rad
from fly.runs.batching import MAX_TRIALS, Trials, chunk_size, stream, trial_key
from fly.senses.looming import Sight
from fly.trees import choose
from fly.world.swatter import DIRECTIONS, RADIUS_CM, Swing

# Each arm's path, and whether the readout reaches the body.
ARMS = {
    "intact": ("direct", True),
    "disconnected": ("direct", False),
    "receding": ("receding", True),
    "passing": ("passing", True),
}
OUTCOMES = ("hit", "diverged", "crashed", "escaped")  # the first that applies


@dataclass(frozen=True)
class Condition:
    """Conditions that differ only in `arm` share their trials' random draws."""

    arm: str
    direction: str
    speed_cm_s: float

    def __post_init__(self) -> None:
        require_choice("An arm", self.arm, ARMS)
        require_choice("A direction", self.direction, DIRECTIONS)
        require_range("A speed in cm/s", self.speed_cm_s, 1, 100_000)


class _Record(struct.PyTreeNode):
    hit: Bool[Array, ""]
    struck: Bool[Array, ""]
    jump: Flight  # kept as it was once the fly is airborne


def swat(
    loop: Loop, swing: Swing, connected: Bool[Array, ""], key: PRNGKeyArray, active: Array
) -> dict[str, Array]:
    """One trial. It ends at a hit, or a quarter of a second after the disc reaches its aim."""
    stance_key, fly_key = jax.random.split(key)
    stance = stand(loop.skill.body, stance_key, active)
    swing = swing.aimed_at(stance.body.position_cm, stance.body.heading_rad)

    def sight_at(time_s: Float[Array, ""]) -> Sight:
        return Sight(swing.centre_cm(time_s), RADIUS_CM)

    def watch(
        record: _Record, before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[_Record, Array]:
        was, body = before.motor.body, after.motor.body
        hit = swing.hits(before.time_s, was.position_cm, after.time_s, body.position_cm)
        settled = record.jump.airborne | body.diverged
        jump = choose(settled, record.jump, record.jump.update(motion))
        record = _Record(hit & ~body.diverged, record.struck | motion.struck.any(), jump)
        return record, hit | body.diverged | (after.time_s >= swing.duration_s)

    start = _Record(jnp.array(False), jnp.array(False), Flight.start())
    fly, record = loop.run(stance, sight_at, start, watch, fly_key, connected, active)

    motor, jump = fly.motor, record.jump
    crashed = record.struck | (tilt_from_hover_rad(motor.body.rotation) > jnp.pi / 2)
    lift_off_s = jump.lift_off_step * clock.STEP_S
    turn_rad = (motor.course_rad - stance.body.heading_rad + jnp.pi) % (2 * jnp.pi) - jnp.pi
    at_takeoff = {
        "takeoff_ms": jump.lift_off_ms,
        "lead_time_ms": 1000 * (swing.arrival_s - lift_off_s),
        "size_deg": jnp.degrees(sight_at(lift_off_s).size_rad(stance.body.position_cm)),
        "turn_deg": jnp.degrees(turn_rad),
        "urgency": motor.urgency,
    }
    return {
        "outcome": jnp.argmax(jnp.array([record.hit, motor.body.diverged, crashed, True])),
        "hit": record.hit,
        "jumped": jump.airborne,
        "heading_deg": jnp.degrees(stance.body.heading_rad),
        **{name: jnp.where(jump.airborne, x, jnp.nan) for name, x in at_takeoff.items()},
    }


def _numbered_swat(shared: tuple, number: Array, active: Array) -> dict[str, Array]:
    loop, plans, seed, trials = shared
    swing, connected, condition = jax.tree.map(lambda rows: rows[number // trials], plans)
    return swat(loop, swing, connected, trial_key(seed, condition, number % trials), active)


def sweep(
    loop: Loop,
    conditions: Sequence[Condition],
    trials: int,
    seed: int = 0,
    chunk: int | None = None,
    done: Callable[[int], None] = lambda _: None,
) -> dict[str, NDArray]:
    """`trials` swats in each condition, as columns with a row for each trial."""
    total = len(conditions) * trials
    require_range("The number of flies", total, 1, MAX_TRIALS)
    plans = [
        (
            Swing.plan(each.direction, each.speed_cm_s, ARMS[each.arm][0]),
            ARMS[each.arm][1],
            stream(f"swatter {each.direction} {float(each.speed_cm_s)}"),
        )
        for each in conditions
    ]
    shared = loop, jax.tree.map(lambda *rows: np.array(rows), *plans), np.uint32(seed), trials
    size = chunk_size(loop.skill.body.backend, total, loop.brain.kernel.bytes_per_fly(), chunk)
    results = Trials(_numbered_swat, size).run(shared, total, done)
    labels = {
        name: np.repeat([getattr(each, name) for each in conditions], trials)
        for name in ("arm", "direction", "speed_cm_s")
    }
    outcome = np.array(OUTCOMES)[results.pop("outcome")]
    return {**labels, "trial": np.arange(total) % trials, "outcome": outcome, **results}
