"""Work on lists of any length, laid end to end and taken in passes of a fixed size.

There are as many passes as it takes, so nothing can overflow, and one busy fly doesn't set the cost
for all.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

Carry = TypeVar("Carry")
ASLEEP, _CLAIMED = 2**31 - 1, 2**30  # places beyond the end of any list
FURTHER_PASSES = "further_passes"  # names, in a compiled program, the loops that light work skips


class Items(NamedTuple):
    """One pass, in the order of the lists. Padding has an owner in range, and rank 0."""

    owner: Int[Array, " item"]
    rank: Int[Array, " item"]  # in its owner's list
    real: Bool[Array, " item"]


def each_pass(
    lengths: Int[Array, " owner"],
    width: int,
    work: Callable[[Items, Carry], Carry],
    carry: Carry,
    first: Callable[[Items, Carry], Carry] | None = None,
) -> Carry:
    """Given `first`, that does the first pass, outside the loop and even if there is no item.

    On a GPU the host waits for each test of a loop's condition, and this saves one of the two.
    """
    ends = jnp.cumsum(lengths, dtype=jnp.int64)
    starts = ends - lengths

    def items_from(done: Array) -> Items:
        # Only the lists with items in this pass mark where they begin, so no two marks collide.
        here = (lengths > 0) & (ends > done) & (starts < done + width)
        marks = only(here, jnp.clip(starts - done, 0, width).astype(jnp.int32))
        owners = jnp.arange(len(lengths), dtype=jnp.int32)
        owner = lax.cummax(jnp.zeros(width, jnp.int32).at[marks].set(owners, mode="drop"))
        item = done + jnp.arange(width)
        real = item < ends[-1]
        return Items(owner, jnp.where(real, item - starts[owner], 0).astype(jnp.int32), real)

    def one_pass(state: tuple[Array, Carry]) -> tuple[Array, Carry]:
        return state[0] + width, work(items_from(state[0]), state[1])

    def unfinished(state: tuple[Array, Carry]) -> Array:
        return state[0] < ends[-1]

    if first is None:
        return lax.while_loop(unfinished, one_pass, (jnp.int64(0), carry))[1]
    carry = first(items_from(jnp.int64(0)), carry)
    with jax.named_scope(FURTHER_PASSES):
        return lax.while_loop(unfinished, one_pass, (jnp.int64(width), carry))[1]


def only(wanted: Bool[Array, " item"], index: Int[Array, " item"]) -> Int[Array, " item"]:
    """An index at which a scatter drops the unwanted items."""
    return jnp.where(wanted, index, ASLEEP)


class Awake(NamedTuple):
    """Each fly's list of the neurons that are stepped. Items come in the order of their flies."""

    neurons: Int[Array, "fly place"]
    places: Int[Array, "fly neuron"]  # ASLEEP if not in the list
    length: Int[Array, " fly"]

    def wake(self, fly: Array, neuron: Array, wanted: Array) -> "Awake":
        """Add these neurons, each once. Of several items for one neuron, the first wins."""
        claim = _CLAIMED + jnp.arange(len(fly), dtype=jnp.int32)
        places = self.places.at[fly, only(wanted, neuron)].min(claim, mode="drop")
        return self._replace(places=places).append(fly, neuron, places[fly, neuron] == claim)

    def append(self, fly: Array, neuron: Array, wanted: Array) -> "Awake":
        """Counted by a running sum, since on a GPU sums into one address take their turns."""
        after = jnp.cumsum(wanted, dtype=jnp.int32)
        before, others = after - wanted, jnp.pad(fly, 1, constant_values=-1)
        # Each fly's first item notes the count before it, and its last the count after it.
        none = jnp.zeros_like(self.length)
        began = none.at[only(fly != others[:-2], fly)].set(before, mode="drop")
        ended = none.at[only(fly != others[2:], fly)].set(after, mode="drop")
        place, length = (self.length - began)[fly] + before, self.length + ended - began
        return Awake(
            self.neurons.at[fly, only(wanted, place)].set(neuron, mode="drop"),
            self.places.at[fly, only(wanted, neuron)].set(place, mode="drop"),
            length,
        )
