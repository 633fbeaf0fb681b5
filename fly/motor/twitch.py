"""The jump muscles: each spike of their motor neurons adds a twitch, from its own step on."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from fly import clock
from fly.body import Body
from fly.body.rig import JOINTS, SIDES
from fly.body.variants import JUMP_JOINTS, foot_jacobians
from fly.connectome import Connectome, select
from fly.connectome.roles import sided, sides_of, warn_of_unlike_twins
from fly.errors import require_range
from fly.motor.direct import folded
from fly.motor.muscles import require_action
from fly.motor.readout import Rates, Steering
from fly.motor.skill import Targets

UN_PER_DYN = 10.0
FEMURS = np.array([JOINTS.index(name) for name in JUMP_JOINTS])
TIBIAE = np.array([JOINTS.index(f"tibia_T2_{side}") for side in SIDES])


@dataclass(frozen=True)
class TwitchConfig:
    """Zumstein et al. 2004, as measured at the foot. The shape, an alpha function, is assumed."""

    peak_un: float = 101.0
    rise_ms: float = 8.2

    def __post_init__(self) -> None:
        require_range("twitch.peak_un", self.peak_un, 0.001, 10_000)
        require_range("twitch.rise_ms", self.rise_ms, 0.1, 1000)


class Tension(struct.PyTreeNode):
    """In peaks of one twitch."""

    excitation: Float[Array, "side=2"]
    force: Float[Array, "step side=2"]  # at the end of each step of the last tick
    recent: Float[Array, "side=2"]  # spikes in that tick
    spikes: Float[Array, "side=2"]  # so far


class Twitches(struct.PyTreeNode):
    """A readout."""

    by_step: ClassVar[bool] = True
    names: ClassVar = ("jump",)

    neurons: Int[Array, " watched"]
    on_side: Bool[Array, "watched side=2"]
    config: TwitchConfig = struct.field(pytree_node=False)

    def init(self) -> Tension:
        return Tension(jnp.zeros(2), jnp.zeros((clock.STEPS_PER_TICK, 2)), *jnp.zeros((2, 2)))

    def update(self, was: Tension, spikes: Float[Array, "step watched"], tick_s: float) -> Tension:
        share = clock.STEP_MS / self.config.rise_ms

        def step(carry: tuple[Array, Array], fired: Array) -> tuple[tuple[Array, Array], Array]:
            excitation = (carry[0] + math.e * fired) * math.exp(-share)
            force = carry[1] * math.exp(-share) + share * excitation
            return (excitation, force), force

        fired = (spikes[..., None] * self.on_side[None]).sum(axis=1)
        (excitation, _), force = jax.lax.scan(step, (was.excitation, was.force[-1]), fired)
        return Tension(excitation, force, fired.sum(axis=0), was.spikes + fired.sum(axis=0))

    def shown(self, tension: Tension) -> Rates:
        return tension.recent[None] / clock.TICK_S


class Posture(Steering):
    """Held by the servos of every joint but the two that the muscles turn."""

    legs_rad: Any = None
    extension_rad: Any = np.float32(0)  # of the middle tibiae, at the peak of a twitch

    def targets(self) -> Targets:
        return folded(self.legs_rad).at[:, FEMURS].set(0)


class JumpMuscles(struct.PyTreeNode):
    """The torque is that which presses the foot down with the twitch's force in a plain stance."""

    readout: Twitches
    lever_cm: float = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, body: Body, config: TwitchConfig) -> "JumpMuscles":
        neurons = sided(connectome, select(connectome, "role:jump"), "the role jump")
        warn_of_unlike_twins(connectome, neurons)
        require_action(connectome, neurons, "jump")
        on_side = sides_of(connectome, neurons, "the role jump")[:, None] == np.arange(2)
        lever_cm = -foot_jacobians(body)["T2_left"]["femur"][2]
        return cls(Twitches(jnp.asarray(neurons), jnp.asarray(on_side), config), lever_cm)

    def init(self) -> tuple[()]:
        return ()

    def react(
        self, memory: tuple[()], state: Tension, felt: Any, intent: Targets, steering: Any
    ) -> tuple[tuple[()], Targets, Bool[Array, ""]]:
        torque = state.force * self.readout.config.peak_un / UN_PER_DYN * self.lever_cm
        targets = steering.targets().at[:, FEMURS].set(torque)
        targets = targets.at[:, TIBIAE].add(steering.extension_rad * state.force)
        return memory, targets, state.recent.any()
