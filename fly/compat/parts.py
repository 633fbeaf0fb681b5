"""The parts of release 6347335's loop, and the adapters that make them fit today's.

There, a world computed the senses' input, and a reflex was given its steering at each tick.
"""

import abc
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

import jax.numpy as jnp
from flax import struct

from fly.body.rig import SIDES
from fly.brain import Interventions
from fly.compat.attributes import as_decoder
from fly.connectome import Connectome
from fly.experiments.arena.decoder import PointController
from fly.loop import Loop, Start
from fly.loop import World as TodaysWorld
from fly.motor.controller import Controller
from fly.motor.decoder import Decoder
from fly.senses import Senses as TodaysSenses

Input = Any


class Reflex(Protocol):
    """It has `readout`, `init` and `react`."""


class Senses(Protocol):
    """They have `neurons`, `sensory`, `tunings` and `spread`."""


class Mover(Protocol):
    """It has `backend`, `tick_steps`, `rig_body`, `tapped`, `digests` and `step`."""


class PlainMover(struct.PyTreeNode):
    backend: str = struct.field(pytree_node=False)
    tap: Any = struct.field(pytree_node=False)
    rig_body = None

    def tapped(self, tap: Any) -> Self:
        return self.replace(tap=tap)

    def digests(self) -> dict[str, str]:
        return {}


def point_mover(backend: str, tap: None) -> PointController:
    return PointController()


class World(abc.ABC):
    def begin(self, body: Any) -> Any:
        return ()

    @abc.abstractmethod
    def sense(self, state: Any, body: Any, felt: Any, tick: Any) -> tuple[Any, Input]: ...

    def feel(self, state: Any, felt: Any) -> Any:
        return felt

    def step(self, state: Any, fly: Any, motion: Any) -> tuple[Any, Any]:
        return state, fly.controller

    def shown(self, state: Any, tick: Any) -> Any:
        return None


class Steady(World):
    def __init__(self, given: Input | None = None) -> None:
        self._given = jnp.zeros((0, 2)) if given is None else given

    def sense(self, state: Any, body: Any, felt: Any, tick: Any) -> tuple[Any, Input]:
        return state, self._given


class ReflexDecoder(Decoder):
    reflex: Any

    def init(self) -> Any:
        return self.reflex.init()

    def decode(self, state: Any, rates_hz: Any, feedback: Any, intent: Any) -> Any:
        return self.reflex.react(state, rates_hz, feedback, intent, self.steering)


class _MoverController(Controller):
    mover: Any

    tick_steps = property(lambda self: self.mover.tick_steps)  # type: ignore[assignment]
    backend = property(lambda self: self.mover.backend)
    rig_body = property(lambda self: self.mover.rig_body)

    def step(self, state: Any, intent: Any, key: Any, active: Any) -> Any:
        return self.mover.step(state, intent, key, active)

    def proprioception(self, state: Any) -> Any:
        return state.felt

    def with_recorder(self, recorder: Any) -> Self:
        return self.replace(mover=self.mover.tapped(recorder))

    def digests(self) -> dict[str, str]:
        return self.mover.digests()


class _InputFromTheWorld(TodaysSenses):
    """The scene is the input itself, and the earlier senses only spread it over neurons."""

    senses: Any

    sensory = property(lambda self: self.senses.sensory)
    tunings = property(lambda self: self.senses.tunings)

    @property
    def input_axes(self) -> Mapping[str, Sequence]:
        return {"tuning": self.tunings, "side": SIDES}

    def sense(self, state: Any, scene: Any, body: Any) -> Any:
        return state, scene

    def spread(self, input_hz: Any) -> Any:
        return self.senses.spread(input_hz)


class _SensingWorld(TodaysWorld):
    """It lets the earlier world sense at the end of each tick, for the tick that follows."""

    world: World = struct.field(pytree_node=False)
    state: Any
    given: Input
    controller: Any
    tick: Any

    @classmethod
    def of(cls, world: World, state: Any, controller: Any, tick: Any) -> Self:
        sensed = world.sense(state, controller.body, getattr(controller, "felt", ()), tick)
        return cls(world, *sensed, controller, tick)

    def scene(self, time_s: Any) -> Input:
        return self.given

    def step(self, fly: Any, motion: Any) -> Self:
        changed = self.world.step(self.state, fly.replace(world=self.state), motion)
        return self.of(self.world, *changed, fly.tick)

    def act_on(self, controller: Any) -> Any:
        return self.controller

    def feedback(self, proprioception: Any) -> Any:
        return self.world.feel(self.state, proprioception)

    def visible_object(self, time_s: Any) -> Any:
        return self.world.shown(self.state, self.tick)


def assemble(
    connectome: Connectome,
    senses: Any,
    neuron: Any,
    reflex: Any,
    mover: Any,
    variants: Sequence[Interventions] = (Interventions(),),
    latency: Any = None,
    census: bool = False,
    brain_kernel: str | None = None,
) -> Loop:
    if not isinstance(senses, TodaysSenses):
        senses = _InputFromTheWorld(senses.neurons, senses)
    controller = mover if isinstance(mover, Controller) else _MoverController(mover)
    options = variants, neuron, latency, census, brain_kernel
    return Loop.from_parts(connectome, senses, as_decoder(reflex), controller, *options)


def live(
    loop: Loop,
    world: World,
    start: Any,
    intent: Any,
    record: Any,
    watch: Any,
    key: Any,
    active: Any,
    steering: Any = None,
    beat_every: int = 0,
) -> tuple[Any, Any]:
    def as_before(fly: Any) -> Any:
        return fly.replace(world=fly.world.state)

    def update(record: Any, before: Any, after: Any, motion: Any) -> Any:
        return watch(record, as_before(before), as_before(after), motion)

    decoder = loop.decoder if steering is None else loop.decoder.replace(steering=steering)
    senses = _InputFromTheWorld(loop.senses.neurons, loop.senses)
    adapted = _SensingWorld.of(world, world.begin(start.body), start, jnp.int32(0))
    first = Start(adapted, start, intent, record, key)
    loop = loop.replace(senses=senses, decoder=decoder)
    fly, record = loop.rollout(first, update, active, beat_every)
    return as_before(fly), record
