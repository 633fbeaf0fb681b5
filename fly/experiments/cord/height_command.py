"""The rule that keeps a fly of `motor=cord` cruising, by driving its DNg02."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from fly import clock
from fly.body import BodyState
from fly.brain import Activate
from fly.connectome import Connectome, required, select
from fly.errors import InputError
from fly.experiments.activation.calibration import own_rates_hz
from fly.experiments.cord.cord_decoder import AMPLITUDES_RAD, CordMotor
from fly.motor import Feedback
from fly.motor.wingbeat import HOVER_RAD
from fly.runs import BrainSettings
from fly.senses import Channels, Input

TRIED_HZ = np.geomspace(2.5, 320, 15)
# The drive changes by this fraction of a hover's for each cm below the height, for each cm and
# second, and for each cm/s of climb. It stays between the two limits.
PER_CM, PER_CM_AND_S, PER_CM_S, LIMITS = 0.1, 0.13, -0.03, (0.0, 4.0)
NEAR_CM = 2.5  # Larger errors are not summed, or a fall would be followed by an overshoot.


class HeightCommand(Channels[Any, BodyState, Array]):
    """Its state is the steady part of the drive, as a fraction of `hover_hz`."""

    height_cm: float
    hover_hz: float

    @classmethod
    def build(
        cls, connectome: Connectome, settings: BrainSettings, motor: CordMotor, height_cm: float
    ) -> Self:
        """Graphs differ in the rate that a hover takes, so this one's is measured."""
        driven = {"flight": required(connectome, "role:flight", "The role flight")}
        stimuli = [Activate("role:flight", x) for x in TRIED_HZ.tolist()]
        pool = select(connectome, "role:wing_power")
        power_hz = np.maximum.accumulate(own_rates_hz(connectome, settings, stimuli, [pool])[:, 0])
        wanted_hz = -motor.power_hz * np.log1p(-np.interp(HOVER_RAD[0], AMPLITUDES_RAD, [0, 1]))
        if power_hz[-1] < wanted_hz:
            raise InputError(
                f"A hover takes {wanted_hz:.0f} Hz of the power pools, and in {connectome.name}"
                f" DNg02 gives them at most {power_hz[-1]:.0f}. Lower motor.power_hz, or take"
                " start=standing."
            )
        hover_hz = float(np.interp(wanted_hz, power_hz, TRIED_HZ))
        return cls.of(connectome, driven, central=driven, height_cm=height_cm, hover_hz=hover_hz)

    def init(self, scene: Any, body: BodyState) -> Float[Array, ""]:
        return jnp.float32(1)

    def feel(
        self, state: Array, scene: Any, body: BodyState, feedback: Feedback
    ) -> tuple[Array, Input]:
        below_cm = self.height_cm - feedback.height_cm
        climb_cm_s = feedback.up @ feedback.velocity_cm_s
        learnt = PER_CM_AND_S * below_cm * clock.TICK_S * (jnp.abs(below_cm) < NEAR_CM)
        state = jnp.clip(state + learnt, *LIMITS)
        drive = jnp.clip(state + PER_CM * below_cm + PER_CM_S * climb_cm_s, *LIMITS)
        return state, jnp.full((1, 2), self.hover_hz * drive)

    def link_labels(self) -> dict[str, str]:
        return {"the fly's height -> DNg02, to keep it cruising (a rule)": "engineered"}
