"""The arena: a circuit of populations flies a point while a sphere passes. Nothing is random."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.errors import require_choice, require_range
from fly.loop import FlyState, Loop
from fly.protocols.samples import Samples
from fly.senses.expansion import Approach
from fly.world.arena import FLOOR, STEP_S, TARGET_RADIUS, TARGETS, Point, Target, Thrust

SERIES = "path_x", "path_y", "path_z", "power", "clearances"


@dataclass(frozen=True)
class Condition:
    arm: str
    target: str
    lift_gain: float = 1.0

    def __post_init__(self) -> None:
        require_choice("A target", self.target, TARGETS)
        require_range("A lift gain", self.lift_gain, 0, 100)

    def stimulus(self) -> str:
        return f"arena {self.target} {float(self.lift_gain)}"

    def plan(self) -> tuple[Target, Any, Any]:
        return Target.named(self.target), self.arm != "no_input", np.float32(self.lift_gain)


@dataclass(frozen=True)
class Pass:
    """A trial."""

    duration_s: float = 8.0

    def __call__(
        self, loop: Loop, plan: tuple[Target, Array, Array], key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        (target, seen, lift_gain), ticks = plan, clock.ticks_covering(self.duration_s, loop.tick_s)

        def watch(series: Samples, before: FlyState, after: FlyState, _: None) -> tuple[Any, Array]:
            position = after.body.position
            clearance = jnp.linalg.norm(target.position(after.tick) - position) - TARGET_RADIUS
            series = series.note(before.tick, [position, after.intent.power, clearance])
            return series, after.tick >= ticks

        first = Point.at_rest(lift_gain), Thrust(), Samples.blank(SERIES, ticks)
        fly, series = loop.live(Approach(target, seen), *first, watch, key, active)
        columns = series.columns()
        aloft = columns["path_z"] > FLOOR
        return fly, {
            "took_off": aloft.any(),
            "takeoff_ms": jnp.where(aloft.any(), 1000 * STEP_S * (jnp.argmax(aloft) + 1), jnp.nan),
            "jumps": fly.body.jumps,
            "height": columns["path_z"].max() - FLOOR,
            "yaw_deg": jnp.degrees(fly.body.yaw_rad),
            "clearance": columns.pop("clearances").min(),
            **columns,
        }
