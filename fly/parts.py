"""What the closed loop asks of the parts that plug into it."""

import abc
from typing import Any, Protocol, Self

from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fly.body import Body
from fly.tap import Tap

Input = Float[Array, "tuning side=2"]  # in Hz, or in the units of a rate model


class Senses(Protocol):
    """Which neurons each part of an `Input` drives."""

    @property
    def neurons(self) -> Int[Array, " driven"]: ...

    @property
    def sensory(self) -> Int[Array, " sensory"]:
        """Those that are sense cells. The others are as any neuron while they get no input."""
        ...

    @property
    def tunings(self) -> tuple[str, ...]: ...

    def spread(self, given: Input) -> Float[Array, " driven"]: ...


class Mover(Protocol):
    """A body with all that is between an intent and its joints. It sets the length of a tick.

    Its state has a `body`, which the world sees, and what the fly has `felt` of that.
    """

    @property
    def backend(self) -> str: ...

    @property
    def tick_steps(self) -> int: ...

    @property
    def tap(self) -> Tap | None: ...

    @property
    def rig_body(self) -> Body | None:
        """If it is the fly's own, which traces can show."""
        ...

    def tapped(self, tap: Tap) -> Self: ...

    def digests(self) -> dict[str, str]:
        """Of the files that it was made from."""
        ...

    def step(
        self, state: Any, intent: Any, key: PRNGKeyArray, active: Bool[ArrayLike, ""]
    ) -> tuple[Any, Any]:
        """The state after a tick, and the motion in it."""
        ...


class World(abc.ABC):
    """All that a fly senses in one trial, its own inside included. A trial makes its own."""

    def begin(self, body: Any) -> Any:
        """The first state."""
        return ()

    @abc.abstractmethod
    def sense(self, state: Any, body: Any, felt: Any, tick: Int[Array, ""]) -> tuple[Any, Input]:
        """The state after a look from `body`, and the input for the coming tick."""

    def feel(self, state: Any, felt: Any) -> Any:
        """What the reflex knows. Nothing from outside the fly belongs in it."""
        return felt

    def step(self, state: Any, fly: Any, motion: Any) -> tuple[Any, Any]:
        """The state after the tick that led to `fly`, and the mover's, if the world changes it."""
        return state, fly.pilot

    def shown(self, state: Any, tick: Int[Array, ""]) -> Any:
        """The `Sight` that a trace keeps, if any."""
        return None
