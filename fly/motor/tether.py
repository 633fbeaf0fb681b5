"""The parts of a tethered preparation, in which neurons are recorded and no body is simulated."""

from collections.abc import Mapping
from typing import Any, Self

import jax.numpy as jnp
from flax import struct
from jaxtyping import PRNGKeyArray
from numpy.typing import NDArray

from fly.body import LEG_JOINTS, LEGS, BodyState
from fly.connectome import Connectome
from fly.motor.controller import Controller
from fly.motor.decoder import Decoder, Moved
from fly.motor.direct import DirectState
from fly.motor.feedback import Feedback
from fly.motor.readout import Rates, Readout
from fly.motor.skill import Active


class Tether(Controller[DirectState, BodyState, object]):
    """Holds a fly level at the origin, facing along x. It has no physics."""

    chosen_backend: str = struct.field(pytree_node=False)

    @property
    def backend(self) -> str:
        return self.chosen_backend

    def init(self) -> DirectState:
        pose = jnp.zeros(7).at[3].set(1)
        return DirectState(BodyState(pose, jnp.zeros(6), jnp.array(False), jnp.float32(0)))

    def proprioception(self, state: DirectState) -> Feedback:
        """A decoder is told that the fly stands still."""
        still, legs_rad = jnp.zeros(3), jnp.zeros(len(LEG_JOINTS))
        contacts = jnp.ones(len(LEGS), bool), jnp.array(False)
        return Feedback(jnp.eye(3), still, still, state.body.height_cm, legs_rad, *contacts)

    def step(
        self, state: DirectState, intent: object, key: PRNGKeyArray, active: Active
    ) -> tuple[DirectState, None]:
        return state, None


class Electrodes(Decoder[Any, Any, Any]):
    """Adds groups of neurons to a decoder's readout, so that a trial can record their rates.

    They are the last rows of `FlyState.rates_hz`, and are not filtered. With no decoder, the intent
    never changes.
    """

    decoder: Decoder | None

    @classmethod
    def on(
        cls, connectome: Connectome, groups: Mapping[str, NDArray], decoder: Decoder | None = None
    ) -> Self:
        parts = [] if decoder is None else [decoder.readout]
        kind = type(parts[0]) if parts and parts[0].by_step else Readout
        parts += [Readout.of(connectome, groups, filter_ms=0)] if groups else []
        return cls(kind.joined(*parts), decoder)

    def init(self) -> Any:
        return () if self.decoder is None else self.decoder.init()

    def decode(
        self, state: Any, rates_hz: Rates, feedback: Any, intent: Any
    ) -> tuple[Any, Any, Moved]:
        if self.decoder is None:
            return state, intent, jnp.array(False)
        own_hz = rates_hz[: len(self.decoder.readout.init())]
        return self.decoder.decode(state, own_hz, feedback, intent)
