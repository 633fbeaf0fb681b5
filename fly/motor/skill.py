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
from fly.base.recorder import Recorder
from fly.body import JOINTS, LEG_JOINTS, Body, BodyState, Motion, Rig
from fly.motor.feedback import Feedback, SensorNoise, measure
from fly.motor.intent import Intent
from fly.motor.policy import Layout, Policy
from fly.motor.rest import Rest
from fly.motor.state import Goal, MotorState
from fly.motor.wingbeat import STROKE_SIZE

Targets = Float[Array, "step joint"]
Active = Bool[ArrayLike, ""]


class Term(NamedTuple):
    """A named part of an observation. It is in the thorax's frame, and scaled to about 1."""

    name: str
    size: int
    read: Callable[[MotorState, Feedback], Array]


class Handover(NamedTuple):
    """A rule by which the pilot switches from the skill named `source` to that named `target`."""

    source: str
    target: str
    when: Bool[ArrayLike, ""]


class Skill(abc.ABC):
    """A skill defines what a policy observes and what its actions do. It is written for one fly."""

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
        """The number that asks for this skill when it is put in `Intent.skill`."""
        return np.int32(zlib.crc32(cls.name.encode()) >> 1 | 1)

    def handovers(self, state: MotorState, intent: Intent) -> Sequence[Handover]:
        """The rules that begin and end an added skill. They come before the pilot's own rules."""
        return ()

    def goal(self, state: MotorState, intent: Intent) -> Goal:
        """The goal of an added skill in the coming tick."""
        return state.goal

    def begin(self, state: MotorState) -> MotorState:
        """Start this skill, with the body as the last skill left it."""
        return state.replace(beat=jnp.int32(0), memory=self.first_memory(state))

    def observe(self, state: MotorState, feedback: Feedback) -> Float[Array, " observation"]:
        return jnp.hstack([term.read(state, feedback) for term in self.observations])

    def act(self, policy: Policy, state: MotorState) -> tuple[MotorState, Targets]:
        return self.actuate(state, policy(self.observe(state, state.sensed)))

    def first_memory(self, state: MotorState) -> Any:
        """What the skill remembers as it begins. By default it remembers nothing."""
        return ()

    def in_use(self, state: MotorState) -> Bool[Array, " action"]:
        """A mask of the actions that have an effect in this state."""
        return jnp.ones(self.layout().action_size, bool)

    @abc.abstractmethod
    def actuate(
        self, state: MotorState, action: Float[Array, " action"]
    ) -> tuple[MotorState, Targets]:
        """The new state and the coming tick's servo targets, for actions from -1 to 1."""


def held(angles_rad: Float[Array, " n"]) -> Float[Array, "step n"]:
    """Targets that hold these angles for a whole tick."""
    return jnp.tile(angles_rad, (clock.STEPS_PER_TICK, 1))


def both_sides(action: Float[Array, "24"], common_rad: float, opposite_rad: float) -> Array:
    """Leg angles from an action whose halves move the two sides alike and in opposite ways."""
    common, opposite = common_rad * action[:12], opposite_rad * action[12:]
    return jnp.concatenate([common + opposite, common - opposite])


@dataclass(frozen=True)
class Motor:
    """A body with its proprioception, which is noisy and arrives one wingbeat late."""

    body: Body
    noise: SensorNoise = field(default_factory=SensorNoise)
    recorder: Recorder | None = None

    def init(
        self, body: BodyState, motion: Motion, targets_rad: Array, key: PRNGKeyArray
    ) -> MotorState:
        """The motor state for a body and the motion of its last tick. No skill has begun yet."""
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
        """Move the body for one tick and sense it. If `rest` holds, the physics is skipped."""
        if self.recorder:
            self.recorder("body", active, (state.body, self.body.with_muscles(targets)))
        if rest is None:
            body, motion = self.body.advance(state.body, targets, active)
        else:
            body, motion = self.body.advance(state.body, targets, active & ~rest.holds)
            motion = rest.continued(motion, state)
        state = state.replace(
            body=body,
            beat=state.beat + 1,
            targets_rad=targets[-1, : len(JOINTS)],
            sensed=state.in_transit,
            in_transit=self.noise.add(measure(self.body, body, motion), key),
        )
        return state, motion
