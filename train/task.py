"""What PPO asks of a task. All of it is written for one fly."""

from typing import Any, Protocol

from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly.motor.policy import Layout


class Observation(struct.PyTreeNode):
    """The policy's view, the critic's, and the actions that have any effect in this state."""

    policy: Float[Array, " observation"]
    critic: Float[Array, " critic"]  # exact and undelayed: the critic is not deployed
    in_use: Bool[Array, " action"]


class StepResult(struct.PyTreeNode):
    """A step's reward, and whether the episode ends with it."""

    reward: Float[Array, ""]
    failed: Bool[Array, ""]
    timed_out: Bool[Array, ""]
    diverged: Bool[Array, ""]
    # By name, whether a term of the reward is NaN or infinite although the body is sound.
    faulty_terms: dict[str, Bool[Array, ""]] = struct.field(default_factory=dict)


class Task(Protocol):
    """An episode's state is any pytree."""

    layout: Layout

    def reset(self, key: PRNGKeyArray) -> Any: ...

    def observe(self, episode: Any) -> Observation: ...

    def step(
        self, episode: Any, action: Float[Array, " action"], key: PRNGKeyArray
    ) -> tuple[Any, StepResult]: ...
