"""The jump muscles. Each spike of their motor neurons adds a twitch that begins in its step."""

import math
from dataclasses import dataclass
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from fly import clock
from fly.body import JOINTS, SIDES, Body
from fly.body.model import GRAVITY_CM_S2, JUMP_JOINTS
from fly.body.variants import foot_jacobians
from fly.brain import Gap
from fly.connectome import Connectome, select, sided
from fly.errors import Checked, Range
from fly.experiments.cord.muscles import require_action
from fly.motor import Decoder, Moved, Scalar, StepReadout, Targets, folded

UN_PER_DYN = 10.0
# The synapse is mostly electrical, so no connectome shows it.
JUNCTION = Gap("role:giant_fiber", "role:jump", same_side=True)
FEMURS = np.array([JOINTS.index(name) for name in JUMP_JOINTS])
TIBIAE = np.array([JOINTS.index(f"tibia_T2_{side}") for side in SIDES])
BySide = Float[Array, "step side=2"]


@dataclass(frozen=True)
class TwitchConfig(Checked, group="twitch"):
    """The peak force and the rise time of one twitch.

    The values are those that Zumstein et al. 2004 measured at the foot. The twitch's shape, an
    alpha function, is assumed.
    """

    peak_un: Annotated[float, Range(0.001, 10_000)] = 101.0
    rise_ms: Annotated[float, Range(0.1, 1000)] = 8.2


class Tension(struct.PyTreeNode):
    """The state of the two muscles. Excitation and force are in units of one twitch's peak."""

    excitation: Float[Array, "side=2"]
    force: Float[Array, "side=2"]
    spikes: Float[Array, "side=2"]  # the number of the spikes that have reached each muscle


class Posture(struct.PyTreeNode):
    """The servos hold this posture at every joint but the two that the muscles turn."""

    legs_rad: Float[Array, "24"] | None = None
    extension_rad: Scalar = np.float32(0)  # The middle tibiae extend this far at a twitch's peak.

    def targets(self) -> Targets:
        return folded(self.legs_rad).at[:, FEMURS].set(0)


class JumpMuscles(Decoder[object, Targets, Tension]):
    """Turns the spikes of the jump motor neurons into torques on the middle femurs.

    The torque is the one that would press the foot down with the twitch's force in a plain stance.
    """

    config: TwitchConfig = struct.field(pytree_node=False)
    lever_cm: float = struct.field(pytree_node=False)
    posture: Posture = Posture()

    @classmethod
    def build(cls, connectome: Connectome, body: Body, config: TwitchConfig) -> "JumpMuscles":
        neurons = sided(connectome, select(connectome, "role:jump"), "the role jump")
        require_action(connectome, neurons, "jump")
        lever_cm = -foot_jacobians(body)["T2_left"]["femur"][2]
        return cls(StepReadout.of(connectome, {"jump": neurons}), config, lever_cm)

    def init(self) -> Tension:
        return Tension(*jnp.zeros((3, 2)))

    def decode(
        self, state: Tension, rates_hz: Array, feedback: object, intent: Targets
    ) -> tuple[Tension, Targets, Moved]:
        """Add this tick's twitches. Here `rates_hz` holds the spikes of each step, not rates."""
        state, force = self.twitched(state, rates_hz[:, 0])
        targets = self.posture.targets().at[:, FEMURS].set(self.torques(force))
        targets = targets.at[:, TIBIAE].add(self.posture.extension_rad * force)
        return state, targets, rates_hz.any()

    def twitched(self, state: Tension, spikes: BySide) -> tuple[Tension, BySide]:
        """The state after a tick with these spikes, and the force at each of its steps."""
        step = clock.STEP_MS / self.config.rise_ms

        def twitch(carry: tuple[Array, Array], fired: Array) -> tuple[tuple[Array, Array], Array]:
            excitation = (carry[0] + math.e * fired) * math.exp(-step)
            force = carry[1] * math.exp(-step) + step * excitation
            return (excitation, force), force

        last, force = jax.lax.scan(twitch, (state.excitation, state.force), spikes)
        return Tension(*last, state.spikes + spikes.sum(axis=0)), force

    def torques(self, force: BySide) -> BySide:
        """In dyn cm."""
        return force * self.config.peak_un / UN_PER_DYN * self.lever_cm


def thrown_at(mean_cm_s: Array, span_s: float) -> tuple[Array, Array, Array]:
    """A throw's level and upward speeds at lift-off, and its range in mm with no air.

    `mean_cm_s` is its mean velocity over its first `span_s` in the air.
    """
    x, y, up = mean_cm_s
    up, level = up + GRAVITY_CM_S2 * span_s / 2, jnp.hypot(x, y)
    return level, up, 10 * 2 * level * up / GRAVITY_CM_S2
