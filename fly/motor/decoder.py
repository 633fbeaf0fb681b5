"""From the shares of neurons that fire to a robot's command, by the equations of microfly."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool

from fly.connectome import Connectome, select
from fly.connectome.roles import sided
from fly.errors import InputError, require_range
from fly.motor.readout import Rates, Readout, Steering
from fly.motor.servos import TICK_MS, Command

FILTER_MS = -TICK_MS / math.log(1 - 0.3)  # each tick has a weight of 0.3
FORWARD_M_S, TURN_RAD_S = 0.24, 0.7
POOL_GAIN = 80.0


@dataclass(frozen=True)
class DecoderConfig:
    """In shares of the neurons that fire, summed over the two sides."""

    least_odour: float = 0.008  # of projection neurons, for any drive...
    odour_span: float = 0.04  # ...and so much more for all of it
    weak_odour: float = 0.02  # below this, the turn fades
    full_descending: float = 0.0006

    def __post_init__(self) -> None:
        for name, share in vars(self).items():
            require_range(f"decoder.{name}", share, 1e-9, 2)


def _sided(connectome: Connectome, role: str) -> np.ndarray:
    return sided(connectome, select(connectome, f"role:{role}"), f"the role {role}")


class LobeDecoder(struct.PyTreeNode):
    """Projection neurons steer and, with the descending neurons, set the speed."""

    readout: Readout
    config: DecoderConfig = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, config: DecoderConfig) -> "LobeDecoder":
        groups = {role: _sided(connectome, role) for role in ("odour_projection", "descending")}
        return cls(Readout.of(connectome, groups, FILTER_MS), config)

    def init(self) -> tuple[()]:
        return ()

    def react(
        self, memory: tuple[()], rates: Rates, felt: tuple[()], intent: Command, steering: Steering
    ) -> tuple[tuple[()], Command, Bool[Array, ""]]:
        (left, right), (odour, descending) = rates[0], rates.sum(axis=1)
        config = self.config
        contrast = (left - right) / jnp.maximum(odour, config.weak_odour)
        goes = (odour >= config.least_odour) & (descending > 0)
        drive = jnp.minimum(descending / config.full_descending, 1)
        drive *= jnp.minimum((odour - config.least_odour) / config.odour_span, 1)
        command = intent.replace(
            forward_m_s=goes * FORWARD_M_S * drive * (1 - jnp.minimum(jnp.abs(contrast) / 2, 0.15)),
            turn_rad_s=goes * TURN_RAD_S * steering.turn(jnp.tanh(5 * contrast)),
        )
        return memory, command, goes & (intent.forward_m_s == 0)


class PoolDecoder(struct.PyTreeNode):
    """Descending neurons are dealt into two opposed pools for each servo. It means nothing more."""

    readout: Readout
    gain_rad: float = struct.field(pytree_node=False)

    @classmethod
    def build(cls, connectome: Connectome, servos: int, gain_rad: float) -> "PoolDecoder":
        neurons, count = _sided(connectome, "descending"), 2 * servos
        if len(neurons) < count:
            raise InputError(
                f"{servos} servos need {count} descending neurons, not {len(neurons)}."
            )
        pools = {f"pool {place}": neurons[place::count] for place in range(count)}
        return cls(Readout.of(connectome, pools, FILTER_MS), gain_rad)

    def init(self) -> tuple[()]:
        return ()

    def react(
        self, memory: tuple[()], rates: Rates, felt: tuple[()], intent: Command, steering: Steering
    ) -> tuple[tuple[()], Command, Bool[Array, ""]]:
        first, second = self.readout.pooled(rates).reshape(-1, 2).T
        offsets_rad = self.gain_rad * jnp.tanh(POOL_GAIN * (first - second))
        begins = offsets_rad.any() & ~intent.offsets_rad.any()
        return memory, intent.replace(offsets_rad=offsets_rad), begins
