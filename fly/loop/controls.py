"""The control arms that every closed-loop experiment offers."""

from dataclasses import dataclass
from typing import Annotated, Any

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from fly.base.defaults import default
from fly.brain import Interventions, Reset, Slots
from fly.errors import Checked, Range

CONTROLS = (
    "intact",
    "disconnected",  # No decision reaches the body.
    "open_loop",  # The senses are those of a fly that stays as it began.
    "time_shuffled",  # The brain gets the intact fly's input, with its ticks in a random order.
    "rewired",  # Each neuron keeps its degrees, but has other partners.
    "silenced",  # The neurons of `Controls.silence` are silenced.
    "replay",  # The brain gets the intact fly's recorded input instead of its own senses.
    "no_transmission",  # No spike reaches another neuron.
    "constant_rate",  # Each input stays at its mean over the intact fly's trial, for as long.
)
SHUFFLED_FIELDS = "shuffled_fields"  # Each fly's visual neurons exchange their fields at random.
TREATED = "treated"  # The brain is under `Controls.treatment`.
ALL_CONTROLS = *CONTROLS, TREATED, SHUFFLED_FIELDS  # The last one needs the compound eye.
PLAYBACK_ARMS = "time_shuffled", "constant_rate", "replay"
MAX_REWIRINGS = 1000
MAX_RECORDED_TICKS = 8192  # 37 s


@dataclass(frozen=True)
class Controls(Checked, group="controls"):
    """The settings of the control arms `silenced`, `rewired` and `treated`."""

    silence: Any = "role:looming"  # the neurons to silence
    rewiring: Annotated[int, Range(0, 2**32 - 1)] = 0  # the seed of the first rewired graph
    # The rewired trials take turns among this many graphs, which have consecutive seeds.
    rewirings: Annotated[int, Range(1, MAX_REWIRINGS)] = 5
    treatment: Interventions = default(Interventions())  # It has the fields of a preset.

    def seed_of(self, graph: int) -> int:
        """The seed of a rewired graph. The graphs are numbered from 0."""
        return (self.rewiring + graph) % 2**32


class Control(struct.PyTreeNode):
    """What one fly's arm does inside the loop. Other arms change the brain, by interventions."""

    connected: Bool[ArrayLike, ""] = np.True_  # If not, the decoder's intent is ignored.
    playing: Bool[ArrayLike, ""] = np.False_  # If so, the recorded input replaces the senses'.
    recorded_input: Float[ArrayLike, "tick *input"] | None = None
    new_variant: Bool[ArrayLike, ""] | None = None  # If so, the interventions change in this tick.
    # This returns the brain to rest before the tick.
    reset: Reset | None = struct.field(default=None, kw_only=True)
    # Further neurons to drive, and those whose voltages a spiking brain reports.
    slots: Slots | None = struct.field(default=None, kw_only=True)
    probes: Int[ArrayLike, " probe"] | None = struct.field(default=None, kw_only=True)
    # For a brain that doesn't spike, factors on its neurons' outputs.
    outputs: Float[ArrayLike, " neuron"] | None = struct.field(default=None, kw_only=True)
    # A whole batch shares these two.
    open_loop: bool = struct.field(pytree_node=False, default=False)
    shuffled_fields: bool = struct.field(pytree_node=False, default=False)

    @classmethod
    def of(cls, arm: str) -> "Control":
        """The control for an arm. An experiment's own arms get the same one as `intact`."""
        return cls(np.bool_(arm != "disconnected"))

    def record_or_play(
        self, recorded: Array, tick: Int[Array, ""], sensed: Array, active: Bool[ArrayLike, ""]
    ) -> tuple[Array, Array]:
        """Record one tick's input or play it back, and return the recording and the input to use.

        Past the end of the recording, playback gives zeros.
        """
        given = jnp.where(self.playing, recorded.at[tick].get(mode="fill", fill_value=0), sensed)
        return recorded.at[jnp.where(active, tick, len(recorded))].set(given, mode="drop"), given
