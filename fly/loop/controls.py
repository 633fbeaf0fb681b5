"""The control arms that every closed-loop experiment offers."""

from dataclasses import dataclass
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fly.errors import Checked, Range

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
PLAYBACK_ARMS = "time_shuffled", "replay"
MAX_REWIRINGS = 1000
MAX_RECORDED_TICKS = 8192  # 37 s


@dataclass(frozen=True)
class Controls(Checked, group="controls"):
    silence: Any = "role:looming"  # in the arm silenced; a selector
    rewiring: Annotated[int, Range(0, 2**32 - 1)] = 0  # the seed of the arm rewired
    # its trials take turns among so many graphs, with the seeds from that on
    rewirings: Annotated[int, Range(1, MAX_REWIRINGS)] = 1

    def seed_of(self, graph: int) -> int:
        """Of one of the rewired graphs, which count from 0."""
        return (self.rewiring + graph) % 2**32


class Control(struct.PyTreeNode):
    """What one fly's arm does inside the loop. Other arms change the brain, by interventions."""

    connected: Bool[ArrayLike, ""] = np.True_  # If not, the decoder's intent is ignored.
    playing: Bool[ArrayLike, ""] = np.False_  # If so, the recorded input replaces the senses'.
    recorded_input: Float[ArrayLike, "tick *input"] | None = None
    new_variant: Bool[ArrayLike, ""] | None = None  # If so, the interventions change in this tick.
    open_loop: bool = struct.field(pytree_node=False, default=False)  # A whole batch shares this.

    @classmethod
    def of(cls, arm: str) -> "Control":
        """An experiment's own arms are as `intact`."""
        return cls(np.bool_(arm != "disconnected"))

    def record_or_play(
        self, recorded: Array, tick: Int[Array, ""], sensed: Array, active: Bool[ArrayLike, ""]
    ) -> tuple[Array, Array]:
        """The recording after a tick, and that tick's input. Past its end it plays nothing."""
        given = jnp.where(self.playing, recorded.at[tick].get(mode="fill", fill_value=0), sensed)
        return recorded.at[jnp.where(active, tick, len(recorded))].set(given, mode="drop"), given
