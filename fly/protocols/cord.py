"""Descending neurons are driven, and the cord's motor pools move the legs or the wings."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.brain.poisson import MAX_RATE_HZ
from fly.errors import require_choice, require_range
from fly.loop import FlyState, Loop
from fly.motor.direct import folded
from fly.motor.intent import Intent
from fly.motor.starts import standing
from fly.senses.channels import Steady

SIDES = {"both": (1, 1), "left": (1, 0), "right": (0, 1)}
MOVES = {"legs": ("speed_cm_s", "turn_rad_s"), "wings": ("left_stroke_deg", "right_stroke_deg")}


@dataclass(frozen=True)
class Condition:
    arm: str
    side: str
    drive_hz: float

    def __post_init__(self) -> None:
        require_choice("A side", self.side, SIDES)
        require_range("A rate in Hz", self.drive_hz, 0, MAX_RATE_HZ)

    def stimulus(self) -> str:
        return f"cord {self.side} {float(self.drive_hz)}"

    def plan(self) -> Any:
        return self.drive_hz * np.array([SIDES[self.side]], np.float32)


@dataclass(frozen=True)
class Driven:
    """A trial, on foot or with the wings on a tether. It gives means over its second half."""

    limbs: str
    duration_s: float = 1.0

    def __call__(
        self, loop: Loop, drive_hz: Array, key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        ticks, (start_key, fly_key) = clock.ticks_covering(self.duration_s), jax.random.split(key)
        intent: Any
        if self.limbs == "legs":
            start = loop.pilot.init(standing(loop.pilot.motor, start_key, active=active))
            intent, read = Intent(), _pace
        else:
            start, intent, read = loop.pilot.on_tether(), folded(), _strokes_deg

        def watch(sums: Array, before: FlyState, after: FlyState, motion: Motion) -> Any:
            values = jnp.concatenate([after.rates_hz[0], read(after, motion)])
            return sums + (before.tick >= ticks // 2) * values, after.tick >= ticks

        fly, sums = loop.live(Steady(drive_hz), start, intent, jnp.zeros(4), watch, fly_key, active)
        names = "left_hz", "right_hz", *MOVES[self.limbs]
        means = zip(names, sums / (ticks - ticks // 2), strict=True)
        return fly, {**dict(means), "diverged": fly.body.diverged}


def _pace(fly: FlyState, motion: Motion) -> Array:
    rotation = fly.body.rotation
    return jnp.array(
        [motion.velocity_cm_s @ rotation[:, 0], motion.spin_rad_s.mean(0) @ rotation[2]]
    )


def _strokes_deg(fly: FlyState, motion: Motion) -> Array:
    """From end to end."""
    return jnp.degrees(jnp.ptp(motion.probes[:, :2], axis=0))
