"""A jump from muscles: one spike in the giant fiber, and no policy or wings. Nothing is random."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.body.model import GRAVITY_CM_S2
from fly.brain import Activate, Gap, Interventions
from fly.brain.poisson import MAX_RATE_HZ
from fly.errors import InputError, require_choice, require_range
from fly.loop import FlyState, Loop
from fly.motor.direct import DirectState, folded
from fly.motor.starts import DROP_HEIGHT_CM
from fly.motor.twitch import UN_PER_DYN, Posture
from fly.senses.channels import Steady

SIDES = "both", "left", "right"
POSTURES = "plain", "crouch", "extensor", "crouch_extensor"
SETTLING_TICKS, TICKS = 20, 12
AIRBORNE_STEPS = 20  # with no contact: the fly has left, and its velocity is measured over these


@dataclass(frozen=True)
class Help:
    """What a jump may have besides its muscles."""

    # Coxa, coxa twist, femur and tibia of a front, a middle and a hind leg; both sides alike.
    crouch_rad: tuple[float, ...]
    extension_rad: float

    def __post_init__(self) -> None:
        if len(self.crouch_rad) != 12:
            raise InputError("help.crouch_rad needs 12 angles: four for each pair of legs.")
        for angle_rad in (*self.crouch_rad, self.extension_rad):
            require_range("An angle of help", angle_rad, -4, 4)


@dataclass(frozen=True)
class Condition:
    arm: str
    side: str  # of the giant fibers that are driven
    junction: bool
    posture: str = "plain"

    def __post_init__(self) -> None:
        require_choice("A side", self.side, SIDES)
        require_choice("A posture", self.posture, POSTURES)

    def stimulus(self) -> str:
        return f"jump {self.side} {self.junction} {self.posture}"

    def plan(self) -> tuple[bool, bool]:
        return "crouch" in self.posture, "extensor" in self.posture

    def interventions(self) -> Interventions:
        """One event, in the first step."""
        fibers = "role:giant_fiber" + ("" if self.side == "both" else f"@side:{self.side}")
        gap = [Gap("role:giant_fiber", "role:jump", same_side=True)] * self.junction
        return Interventions(activate=[Activate(fibers, MAX_RATE_HZ, 0, clock.STEP_MS)], gap=gap)


@dataclass(frozen=True)
class Jump:
    """A trial. Times count from the event that fires the giant fiber."""

    help: Help

    def __call__(
        self, loop: Loop, plan: tuple[Array, Array], key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        legs_rad = plan[0] * jnp.tile(jnp.float32(self.help.crouch_rad), 2)
        posture = Posture(legs_rad=legs_rad, extension_rad=plan[1] * self.help.extension_rad)
        return leap(loop, posture, key, active)


def leap(
    loop: Loop, posture: Posture, key: PRNGKeyArray, active: Array
) -> tuple[FlyState, dict[str, Array]]:
    body, resting = loop.pilot.rig_body, posture.targets()
    dropped = body.init(DROP_HEIGHT_CM, folded(posture.legs_rad)[0])
    start, settling = jax.lax.scan(
        lambda state, _: body.advance(state, resting, active), dropped, length=SETTLING_TICKS
    )

    def watch(film: Motion, before: FlyState, after: FlyState, motion: Motion) -> tuple[Any, Array]:
        film = jax.tree.map(lambda whole, now: whole.at[before.tick].set(now), film, motion)
        return film, after.tick >= TICKS

    blank = jax.tree.map(lambda x: x[:TICKS], settling)
    fly, film = loop.live(Steady(), DirectState(start), resting, blank, watch, key, active, posture)
    left, right = fly.rates_hz.spikes.astype(int)
    row = measure(jax.tree.map(jnp.concatenate, film))
    return fly, {"left_spikes": left, "right_spikes": right, **row, "diverged": fly.body.diverged}


def measure(motion: Motion) -> dict[str, Array]:
    """Of a fly that faces along x. The range is that to its height at lift-off, with no air."""
    clear = jnp.convolve(motion.grounded * 1.0, np.ones(AIRBORNE_STEPS + 1), "valid") == 0
    step, span_s = jnp.argmax(clear), AIRBORNE_STEPS * clock.STEP_S
    ahead, left, up = (motion.com_cm[step + AIRBORNE_STEPS] - motion.com_cm[step]) / span_s
    up, level = up + GRAVITY_CM_S2 * span_s / 2, jnp.hypot(ahead, left)
    jumped = clear.any() & (up > 0)
    at_lift_off = {
        "lift_off_ms": step * clock.STEP_MS,
        "speed_cm_s": jnp.hypot(level, up),
        "elevation_deg": jnp.degrees(jnp.arctan2(up, level)),
        "azimuth_deg": jnp.degrees(jnp.arctan2(left, ahead)),
        "spin_rad_s": jnp.linalg.norm(motion.spin_rad_s[step]),
        "range_mm": 10 * 2 * level * up / GRAVITY_CM_S2,
    }
    forces_un = UN_PER_DYN * jnp.linalg.norm(motion.probes.reshape(-1, 2, 3), axis=2).max(axis=1)
    forces_un *= ~jumped | (jnp.arange(len(forces_un)) < step)  # not those of its landing
    return {
        "jumped": jumped,
        **{name: jnp.where(jumped, x, jnp.nan) for name, x in at_lift_off.items()},
        "foot_un": forces_un.max(),
        "heights_cm": motion.com_cm[:, 2],
        "foot_forces_un": forces_un,
    }
