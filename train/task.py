"""The interface that PPO needs from a task. All of it is written for one fly."""

from typing import Any, Protocol

from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly.motor.policy import Layout


class Observation(struct.PyTreeNode):
    """What the policy and the critic each observe, and which actions have an effect now."""

    policy: Float[Array, " observation"]
    critic: Float[Array, " critic"]  # It is exact and undelayed, as only training uses the critic.
    in_use: Bool[Array, " action"]


class StepResult(struct.PyTreeNode):
    """A step's reward, and whether the episode ends with it."""

    reward: Float[Array, ""]
    failed: Bool[Array, ""]
    timed_out: Bool[Array, ""]
    diverged: Bool[Array, ""]
    # For each named term of the reward, whether it is NaN or infinite although the body has not
    # diverged.
    faulty_terms: dict[str, Bool[Array, ""]] = struct.field(default_factory=dict)


class Task(Protocol):
    """An environment that PPO can train on. The state of an episode may be any pytree."""

    layout: Layout

    def reset(self, key: PRNGKeyArray) -> Any: ...

    def observe(self, episode: Any) -> Observation: ...

    def step(
        self, episode: Any, action: Float[Array, " action"], key: PRNGKeyArray
    ) -> tuple[Any, StepResult]: ...
