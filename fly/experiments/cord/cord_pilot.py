"""The pilot of a fly whose motor neurons move it. Its policies only keep the fly's balance."""

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from fly import clock
from fly.base.trees import choose
from fly.body.rig import WING_JOINTS
from fly.experiments.cord.twitch import FEMURS
from fly.motor import Goal, Intent, MotorState, Pilot, PilotState, Scalar, Targets
from fly.motor.pilot import FLIGHT, GROUND_HEIGHT_CM, TAKEOFF, WALKING
from fly.motor.skill import held
from fly.motor.wingbeat import COMMON_RAD, HOVER_RAD, wing_targets


class MuscleIntent(Intent):
    """An intent with the commands of the jump muscles and of the wings' power muscles."""

    # on the middle femurs, in dyn cm. A femur's servo lets go while its torque is not 0.
    torques: Float[ArrayLike, "step side=2"] = struct.field(kw_only=True)
    amplitude_rad: Scalar = np.float32(0)  # of the stroke. With 0 the policy sets it.


class CordPilot(Pilot):
    """No policy jumps. A takeoff starts the wings, wherever a twitch has thrown the fly."""

    def first_intent(self, intent: Intent) -> MuscleIntent:
        return MuscleIntent(**{"torques": jnp.zeros((clock.STEPS_PER_TICK, 2))} | vars(intent))

    def next_skill(self, state: PilotState, intent: Intent) -> Int[Array, ""]:
        chosen = super().next_skill(state, intent)
        return jnp.where((chosen == WALKING) & intent.airborne, TAKEOFF, chosen)

    def _goal(self, chosen: Int[Array, ""], state: PilotState, intent: MuscleIntent) -> Goal:  # type: ignore[override]
        goal, sensed = super()._goal(chosen, state, intent), state.motor.sensed
        # The policy is content with whatever climb the amplitude gives, so it doesn't resist.
        as_it_is = goal.replace(climb_cm_s=sensed.up @ sensed.velocity_cm_s)
        return choose(intent.amplitude_rad > 0, as_it_is, goal)

    def _overruled(
        self,
        before: MotorState,
        motor: MotorState,
        targets: Targets,
        chosen: Array,
        intent: MuscleIntent,  # type: ignore[override]
    ) -> tuple[MotorState, Targets]:
        powered = (chosen == TAKEOFF) | (chosen == FLIGHT)
        own = (intent.amplitude_rad - HOVER_RAD[0]) / COMMON_RAD[0]
        stroke = motor.stroke.at[0].set(jnp.where(intent.amplitude_rad > 0, own, motor.stroke[0]))
        wings = wing_targets(stroke + motor.stroke_error, before.wings_open * 1.0, jnp.float32(1))
        # The legs stay as they stood until the fly is clear of the floor, so they give no push.
        standing_rad, tucked_rad = before.targets_rad[len(WING_JOINTS) :], self.skills[0].tucked_rad
        legs = held(
            jnp.where(before.sensed.height_cm > 2 * GROUND_HEIGHT_CM, tucked_rad, standing_rad)
        )
        flying = motor.replace(stroke=stroke, wings_open=jnp.array(True)), jnp.hstack([wings, legs])
        motor, targets = choose(powered, flying, (motor, targets))
        twitching = jnp.asarray(intent.torques) != 0
        targets = targets.at[:, FEMURS].multiply(~twitching)
        return motor, jnp.hstack([targets, intent.torques, twitching])
