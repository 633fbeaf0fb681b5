"""A skill turns a policy's action into servo targets; a `Motor` plays them on a body."""

import abc
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from fly import clock
from fly.body import LEG_JOINTS, Body, BodyState, Motion, Rig
from fly.motor.feedback import Feedback, SensorNoise, measure
from fly.motor.intent import Intent
from fly.motor.policy import Layout, Policy
from fly.motor.rest import Rest
from fly.motor.state import Goal, MotorState
from fly.motor.wingbeat import STROKE_SIZE
from fly.recorder import Recorder

Targets = Float[Array, "step joint"]
Active = Bool[ArrayLike, ""]


class Term(NamedTuple):
    """A named part of an observation: in the thorax's frame, and scaled to about 1."""

    name: str
    size: int
    read: Callable[[MotorState, Feedback], Array]


class Handover(NamedTuple):
    """A rule of the pilot's, between two skills by name."""

    source: str
    target: str
    when: Bool[ArrayLike, ""]


class Skill(abc.ABC):
    """What a policy observes and what its actions do. All of it is written for one fly."""

    name: ClassVar[str]
    observations: ClassVar[tuple[Term, ...]]
    actions: ClassVar[tuple[tuple[str, int], ...]]

    def __init__(self, rig: Rig) -> None:
        self.tucked_rad = jnp.array([rig.joints[name].spring_rest_rad for name in LEG_JOINTS])

    @classmethod
    def layout(cls) -> Layout:
        return Layout(cls.name, tuple(term[:2] for term in cls.observations), cls.actions)

    @classmethod
    def code(cls) -> np.int32:
        """What an `Intent` asks for it by."""
        return np.int32(zlib.crc32(cls.name.encode()) >> 1 | 1)

    def handovers(self, state: MotorState, intent: Intent) -> Sequence[Handover]:
        """For an added skill: when it begins and ends. These come before the pilot's own rules."""
        return ()

    def goal(self, state: MotorState, intent: Intent) -> Goal:
        """For an added skill: its goal in the coming tick."""
        return state.goal

    def begin(self, state: MotorState) -> MotorState:
        """Take the body over as the last skill left it."""
        return state.replace(beat=jnp.int32(0), memory=self.first_memory(state))

    def observe(self, state: MotorState, feedback: Feedback) -> Float[Array, " observation"]:
        return jnp.hstack([term.read(state, feedback) for term in self.observations])

    def act(self, policy: Policy, state: MotorState) -> tuple[MotorState, Targets]:
        return self.actuate(state, policy(self.observe(state, state.sensed)))

    def first_memory(self, state: MotorState) -> Any:
        return ()

    def in_use(self, state: MotorState) -> Bool[Array, " action"]:
        """The actions that have an effect now."""
        return jnp.ones(self.layout().action_size, bool)

    @abc.abstractmethod
    def actuate(
        self, state: MotorState, action: Float[Array, " action"]
    ) -> tuple[MotorState, Targets]:
        """The coming tick's targets, for actions from -1 to 1."""


def held(angles_rad: Float[Array, " n"]) -> Float[Array, "step n"]:
    """The same targets for a whole tick."""
    return jnp.tile(angles_rad, (clock.STEPS_PER_TICK, 1))


def both_sides(action: Float[Array, "24"], common_rad: float, opposite_rad: float) -> Array:
    """Leg angles from a part common to both sides and an opposite part."""
    common, opposite = common_rad * action[:12], opposite_rad * action[12:]
    return jnp.concatenate([common + opposite, common - opposite])


@dataclass(frozen=True)
class Motor:
    """A body that is sensed with noise, a wingbeat late."""

    body: Body
    noise: SensorNoise = field(default_factory=SensorNoise)
    recorder: Recorder | None = None

    def init(
        self, body: BodyState, motion: Motion, targets_rad: Array, key: PRNGKeyArray
    ) -> MotorState:
        """From a body and its last tick. No skill has begun."""
        exact = measure(self.body, body, motion)
        sensed, in_transit = (self.noise.add(exact, k) for k in jax.random.split(key))
        return MotorState(
            body=body,
            goal=Goal(heading_rad=body.heading_rad),
            beat=jnp.int32(0),
            memory=(),
            targets_rad=targets_rad,
            wings_open=jnp.array(False),
            stroke=jnp.zeros(STROKE_SIZE),
            stroke_error=jnp.zeros(STROKE_SIZE),
            sensed=sensed,
            in_transit=in_transit,
        )

    def advance(
        self,
        state: MotorState,
        targets: Targets,
        key: PRNGKeyArray,
        active: Active = True,
        rest: Rest | None = None,
    ) -> tuple[MotorState, Motion]:
        """One tick. A body that is at `rest` is not stepped."""
        if self.recorder:
            self.recorder("body", active, (state.body, targets))
        if rest is None:
            body, motion = self.body.advance(state.body, targets, active)
        else:
            body, motion = self.body.advance(state.body, targets, active & ~rest.holds)
            motion = rest.continued(motion, state)
        state = state.replace(
            body=body,
            beat=state.beat + 1,
            targets_rad=targets[-1],
            sensed=state.in_transit,
            in_transit=self.noise.add(measure(self.body, body, motion), key),
        )
        return state, motion
