"""The base class of controllers, which turn an intent into one tick of a body's motion."""

import abc
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

from flax import struct
from jaxtyping import PRNGKeyArray

from fly import clock
from fly.base.backend import resolve_backend
from fly.base.recorder import Recorder
from fly.body import Body, Motion
from fly.motor.skill import Active


class Embodied(Protocol):
    """What every controller's state must have: the state of its body, which the senses get."""

    @property
    def body(self) -> object: ...


StateT = TypeVar("StateT", bound=Embodied)
BodyT = TypeVar("BodyT", covariant=True)
IntentT = TypeVar("IntentT", contravariant=True)


class Controller(struct.PyTreeNode, Generic[StateT, BodyT, IntentT], abc.ABC):
    """A body, with everything that lies between an intent and its joints.

    A subclass needs only `step`. It also sets the length of the loop's tick, in steps of 0.1 ms.
    """

    tick_steps: ClassVar[int] = clock.STEPS_PER_TICK

    @property
    def backend(self) -> str:
        """Either `native` or `xla`. It decides how a batch of flies is divided into chunks."""
        return resolve_backend("auto")

    @property
    def rig_body(self) -> Body | None:
        """The body if it is a fly's, so that a trace can store its poses. Otherwise it is None."""
        return None

    @abc.abstractmethod
    def step(
        self, state: StateT, intent: IntentT, key: PRNGKeyArray, active: Active
    ) -> tuple[StateT, Motion | None]:
        """The state after one tick and, if the body is a fly's, its motion during that tick."""

    def first_intent(self, intent: Any) -> Any:
        """A trial's first intent, in the form that `step` takes. By default it is unchanged."""
        return intent

    def body_of(self, state: StateT) -> BodyT:
        return cast(BodyT, state.body)

    def proprioception(self, state: StateT) -> object:
        """What the senses and the decoder may know of the body. By default that is nothing."""
        return ()

    def with_recorder(self, recorder: Recorder) -> Self:
        """A copy that gives the recorder each tick of its `rig_body`."""
        return self

    def digests(self) -> dict[str, str]:
        """The hashes of the files that the controller was made from, which a run records."""
        return {}
