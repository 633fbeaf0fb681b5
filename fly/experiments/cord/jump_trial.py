"""One trial of a jump from muscles alone, after a single spike in the giant fiber.

No policy and no wings take part, and nothing is random.
"""

from dataclasses import dataclass
from typing import Annotated, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.batch import Condition
from fly.body import Motion
from fly.brain import MAX_RATE_HZ, Activate, Interventions
from fly.errors import Checked, InputError, OneOf, Range
from fly.experiments.cord.twitch import JUNCTION, UN_PER_DYN, Posture, Tension, thrown_at
from fly.loop import FlyState, Loop, Over, Result, Start, Steady, Trial
from fly.motor import folded
from fly.motor.direct import DirectState
from fly.motor.starts import DROP_HEIGHT_CM

SIDES = "both", "left", "right"
POSTURES = "plain", "crouch", "extensor", "crouch_extensor"
SETTLING_TICKS, TICKS = 20, 12
# After this many steps with no contact, the fly has left the ground. Its velocity is measured over
# them.
AIRBORNE_STEPS = 20


@dataclass(frozen=True)
class Help(Checked, group="help"):
    """The aids that a jump may have besides its muscles: a crouch, and extension of the tibiae."""

    # The angles of the coxa, coxa twist, femur and tibia of a front, a middle and a hind
    # leg. Both sides are alike.
    # coxa, coxa twist, femur and tibia of the front, middle and hind legs
    crouch_rad: Annotated[tuple[float, ...], Range(-4, 4)] = (
        0.74,
        -0.61,
        -0.15,
        0.4,
        0.34,
        -0.54,
        0.04,
        -0.04,
        0.45,
        -0.02,
        -0.18,
        0.19,
    )
    # The servos of the middle tibiae extend this far at the twitch's peak.
    extension_rad: Annotated[float, Range(-4, 4)] = 0.74

    def __post_init__(self) -> None:
        if len(self.crouch_rad) != 12:
            raise InputError("help.crouch_rad needs 12 angles: four for each pair of legs.")
        super().__post_init__()


@dataclass(frozen=True)
class JumpCondition(Condition):
    stimulus_name = "jump"

    side: Annotated[str, OneOf(SIDES)]  # The giant fibers of this side are driven.
    junction: bool
    posture: Annotated[str, OneOf(POSTURES)] = "plain"

    def plan(self) -> tuple[bool, bool]:
        return "crouch" in self.posture, "extensor" in self.posture

    def interventions(self) -> Interventions:
        """Give the giant fibers one input event in the first step, and add any gap junction."""
        fibers = "role:giant_fiber" + ("" if self.side == "both" else f"@side:{self.side}")
        gap = [JUNCTION] * self.junction
        return Interventions(activate=[Activate(fibers, MAX_RATE_HZ, 0, clock.STEP_MS)], gap=gap)


@dataclass(frozen=True)
class JumpTrial(Trial[tuple, Motion, Motion]):
    """One jump. Its record is the body's whole motion.

    Times count from the event that fires the giant fiber.
    """

    help: Help

    def configure(self, loop: Loop, plan: tuple, key: PRNGKeyArray) -> Loop:
        crouches, extends = plan
        legs_rad = crouches * jnp.tile(jnp.float32(self.help.crouch_rad), 2)
        posture = Posture(legs_rad, extends * self.help.extension_rad)
        return loop.replace(decoder=loop.decoder.replace(posture=posture))

    def start(self, loop: Loop, plan: tuple, key: PRNGKeyArray, active: Array) -> Start:
        body, posture = loop.controller.rig_body, loop.decoder.posture
        dropped, resting = body.init(DROP_HEIGHT_CM, folded(posture.legs_rad)[0]), posture.targets()
        settled, settling = jax.lax.scan(
            lambda state, _: body.advance(state, resting, active), dropped, length=SETTLING_TICKS
        )
        blank = jax.tree.map(lambda x: x[:TICKS], settling)
        return Start(Steady(0.0), DirectState(settled), resting, blank, key)

    def update(
        self, record: Motion, before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[Motion, Over]:
        record = jax.tree.map(lambda whole, now: whole.at[before.tick].set(now), record, motion)
        return record, after.tick >= TICKS

    def result(self, record: Motion, fly: FlyState) -> Result:
        left, right = cast(Tension, fly.decoder).spikes.astype(int)
        row = measure(jax.tree.map(jnp.concatenate, record))
        return {"left_spikes": left, "right_spikes": right, **row, "diverged": fly.body.diverged}


def measure(motion: Motion) -> dict[str, Array]:
    """The measures of a jump, from the motion of a fly that faces along x.

    The range is the distance that it would cover, with no air, before it fell back to its height at
    lift-off.
    """
    clear = jnp.convolve(motion.grounded * 1.0, np.ones(AIRBORNE_STEPS + 1), "valid") == 0
    step, span_s = jnp.argmax(clear), AIRBORNE_STEPS * clock.STEP_S
    mean_cm_s = (motion.com_cm[step + AIRBORNE_STEPS] - motion.com_cm[step]) / span_s
    ahead, left, _ = mean_cm_s
    level, up, range_mm = thrown_at(mean_cm_s, span_s)
    jumped = clear.any() & (up > 0)
    at_lift_off = {
        "lift_off_ms": step * clock.STEP_MS,
        "speed_cm_s": jnp.hypot(level, up),
        "elevation_deg": jnp.degrees(jnp.arctan2(up, level)),
        "azimuth_deg": jnp.degrees(jnp.arctan2(left, ahead)),
        "spin_rad_s": jnp.linalg.norm(motion.spin_rad_s[step]),
        "range_mm": range_mm,
    }
    forces_un = UN_PER_DYN * jnp.linalg.norm(motion.probes.reshape(-1, 2, 3), axis=2).max(axis=1)
    forces_un *= ~jumped | (jnp.arange(len(forces_un)) < step)  # Leave out the landing.
    return {
        "jumped": jumped,
        **{name: jnp.where(jumped, x, jnp.nan) for name, x in at_lift_off.items()},
        "foot_un": forces_un.max(),
        "heights_cm": motion.com_cm[:, 2],
        "foot_forces_un": forces_un,
    }
