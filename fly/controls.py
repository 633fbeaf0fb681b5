"""The control arms that every closed-loop experiment offers."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fly.errors import require_range

CONTROLS = (
    "intact",
    "disconnected",  # no decision reaches the body
    "open_loop",  # the senses are those of a fly that stays as it began
    "time_shuffled",  # the input that the intact fly got, with its ticks in a random order
    "rewired",  # each neuron keeps its degrees, but has other partners
    "silenced",
    "replay",  # the input that the intact fly got, in place of the senses
    "no_transmission",  # no neuron hears another
)
TAPED = "time_shuffled", "replay"
MAX_REWIRINGS = 1000
TAPE_TICKS = 8192  # 37 s


@dataclass(frozen=True)
class Controls:
    silence: Any = "role:looming"  # in the arm silenced; a selector
    rewiring: int = 0  # the seed of the arm rewired
    rewirings: int = 1  # its trials take turns among so many graphs, with the seeds from that on

    def __post_init__(self) -> None:
        require_range("controls.rewiring", self.rewiring, 0, 2**32 - 1)
        require_range("controls.rewirings", self.rewirings, 1, MAX_REWIRINGS)

    def seed_of(self, graph: int) -> int:
        """Of one of the rewired graphs, which count from 0."""
        return (self.rewiring + graph) % 2**32


class Control(struct.PyTreeNode):
    """What one fly's arm does inside the loop. An arm that changes the brain is a `Treatment`."""

    connected: Bool[ArrayLike, ""] = np.True_
    playing: Bool[ArrayLike, ""] = np.False_  # the tape, in place of recording on it
    tape: Float[ArrayLike, "tick *input"] | None = None
    open_loop: bool = struct.field(pytree_node=False, default=False)  # for a whole batch

    @classmethod
    def of(cls, arm: str) -> "Control":
        """An experiment's own arms are as `intact`."""
        return cls(np.bool_(arm != "disconnected"))

    def through(
        self, tape: Array, tick: Int[Array, ""], sensed: Array, active: Bool[ArrayLike, ""]
    ) -> tuple[Array, Array]:
        """The tape after a tick, and that tick's input. Past its end, a tape plays nothing."""
        given = jnp.where(self.playing, tape.at[tick].get(mode="fill", fill_value=0), sensed)
        return tape.at[jnp.where(active, tick, len(tape))].set(given, mode="drop"), given
