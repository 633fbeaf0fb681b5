"""Pools of the nerve cord's motor neurons drive the walk, the wings or single joints.

A pool's activation is 1 - exp(-its mean rate / a scale). Every scale is engineered.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from fly.base.defaults import default
from fly.body import LEGS, Body
from fly.body.rig import LEG_AXES, PAIRS_OF_LEGS
from fly.body.variants import foot_jacobians
from fly.connectome import Connectome, select
from fly.connectome.selectors import mask_of
from fly.errors import Checked, InputError, OneOf, Range
from fly.experiments.cord.muscles import PAIRS, actions_of
from fly.motor import Decoder, Intent, Rates, Readout, Targets, folded
from fly.motor.decoder import IntentT
from fly.motor.skills.walking import MAX_SPEED_CM_S, MAX_TURN_RAD_S
from fly.motor.wingbeat import stroke_of, wing_targets

FILTER_MS = 80.0
LEAST_ACTIVATION = 0.05  # Below this, the legs stand and the wings fold.
MAX_AMPLITUDE_RAD = 1.3
ACTIONS = tuple(action for pair in PAIRS.values() for action in pair)


def activation_of(rates_hz: Array, scale_hz: float) -> Array:
    return -jnp.expm1(-rates_hz * (1 / scale_hz))


class _Pool(Decoder[object, IntentT, Array]):
    """The base of the decoders that read one motor pool on each side.

    Its state says whether the pool was active in the last tick. A move begins when it becomes
    active.
    """

    scale_hz: float

    def init(self) -> Bool[Array, ""]:
        return jnp.array(False)

    def _activation(self, rates_hz: Rates) -> tuple[Float[Array, "side=2"], Bool[Array, ""]]:
        sides = activation_of(rates_hz[0], self.scale_hz)
        return sides, sides.mean() > LEAST_ACTIVATION


def _readout(connectome: Connectome, role: str) -> Readout:
    return Readout.of(connectome, {role: select(connectome, f"role:{role}")}, FILTER_MS)


class LegPools(_Pool[Intent]):
    """The leg pools' mean activation sets the speed. A stronger right side turns the fly left."""

    @classmethod
    def build(cls, connectome: Connectome, scale_hz: float = 4.0) -> "LegPools":
        return cls(_readout(connectome, "leg_motor"), scale_hz)

    def decode(
        self, state: Array, rates_hz: Rates, feedback: object, intent: Intent
    ) -> tuple[Array, Intent, Array]:
        sides, walks = self._activation(rates_hz)
        speed_cm_s = walks * MAX_SPEED_CM_S * sides.mean()
        turn_rad_s = walks * MAX_TURN_RAD_S * self.steering.turn(sides[1] - sides[0])
        return walks, Intent(speed_cm_s=speed_cm_s, turn_rad_s=turn_rad_s), walks & ~state


class WingPools(_Pool[Targets]):
    """Each side's power muscles set its wing's amplitude, on a tether. The frequency is fixed."""

    @classmethod
    def build(cls, connectome: Connectome, scale_hz: float = 40.0) -> "WingPools":
        return cls(_readout(connectome, "wing_power"), scale_hz)

    def decode(
        self, state: Array, rates_hz: Rates, feedback: object, intent: Targets
    ) -> tuple[Array, Targets, Array]:
        sides, beats = self._activation(rates_hz)
        wings = wing_targets(stroke_of(MAX_AMPLITUDE_RAD * sides), state * 1.0, beats * 1.0)
        return beats, folded().at[:, : wings.shape[1]].set(wings), beats & ~state


@dataclass(frozen=True)
class JointConfig(Checked, group="joints"):
    """The settings of `JointPools`.

    Where `legs` or `pools` gives a selector, it replaces the annotation `neuromere` or `muscle`.
    """

    # A selector for any of the segments T1, T2 and T3.
    legs: Annotated[Mapping[str, Any], OneOf(PAIRS_OF_LEGS)] = default(dict.fromkeys(PAIRS_OF_LEGS))
    # A selector for any of the `ACTIONS`.
    pools: Annotated[Mapping[str, Any], OneOf(ACTIONS)] = default(dict.fromkeys(ACTIONS))
    scale_hz: Annotated[float, Range(0.001, 10_000)] = 40.0
    # A joint turns this far when one of its two pools is fully active.
    reach_rad: Annotated[float, Range(0, 3)] = 0.5


class JointPools(Decoder[object, Targets, tuple]):
    """Three pairs of antagonists set the angles of each leg, on a tether."""

    # The joint angles for each unit of difference in a pair's activations.
    angles_rad: Float[Array, "leg axis pair"]
    scale_hz: float

    @classmethod
    def build(cls, connectome: Connectome, body: Body, config: JointConfig) -> "JointPools":
        def members(given: Mapping[str, Any], name: str, labels: Any) -> Any:
            return labels == name if given.get(name) is None else mask_of(connectome, given[name])

        actions, segments = actions_of(connectome), connectome.annotation("neuromere")
        legs = {x: members(config.legs, x, segments) for x in PAIRS_OF_LEGS}
        pools = {x: members(config.pools, x, actions) for x in ACTIONS}
        groups = {f"{x} {y}": np.flatnonzero(legs[x] & pools[y]) for x in legs for y in pools}
        if not any(len(group) for group in groups.values()):
            raise InputError(
                f"No neuron of the connectome {connectome.name} has both a leg `muscle` and a"
                " `neuromere` from T1 to T3. Set joints.pools and joints.legs."
            )
        angles_rad = np.zeros((len(LEGS), len(LEG_AXES), len(PAIRS)))
        for own, moves in zip(angles_rad, foot_jacobians(body).values(), strict=True):
            ahead_cm = np.array([moves[axis][0] for axis in LEG_AXES[:2]])
            own[:2, 0], own[2:, 1:] = ahead_cm / np.linalg.norm(ahead_cm), np.eye(2)
        readout = Readout.of(connectome, groups, filter_ms=0)
        return cls(readout, jnp.float32(config.reach_rad * angles_rad), config.scale_hz)

    def decode(
        self, state: tuple, rates_hz: Rates, feedback: object, intent: Targets
    ) -> tuple[tuple, Targets, Array]:
        activation = activation_of(by_leg(rates_hz), self.scale_hz)
        pull = activation[..., 0] - activation[..., 1]
        angles_rad = (self.angles_rad * pull[:, None]).sum(axis=2).ravel()
        return state, folded(angles_rad), jnp.array(False)


def by_leg(rates_hz: Rates) -> Float[Array, "leg pair 2"]:
    """Reshape the rates of the `JointPools` readout by leg, pair of antagonists and antagonist.

    That readout has a group for each pair of legs and each action, in that order.
    """
    return rates_hz.T.reshape(len(LEGS), len(PAIRS), 2)
