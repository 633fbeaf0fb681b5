"""Work on lists of any length, which are laid end to end and taken in passes of a fixed size.

There are as many passes as the work needs. So nothing can overflow, and one busy fly doesn't set
the cost for the whole batch.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int

Carry = TypeVar("Carry")
ASLEEP, _CLAIMED = 2**31 - 1, 2**30  # indices beyond the end of any list
# In a compiled program, this names the loops that are skipped when there is little work.
FURTHER_PASSES = "further_passes"


class Items(NamedTuple):
    """The items of one pass, in the order of the lists.

    Items that are only padding are not `real`. They have a valid owner and rank 0.
    """

    owner: Int[Array, " item"]
    rank: Int[Array, " item"]  # the item's index in its owner's list
    real: Bool[Array, " item"]


def each_pass(
    lengths: Int[Array, " owner"],
    width: int,
    work: Callable[[Items, Carry], Carry],
    carry: Carry,
    first: Callable[[Items, Carry], Carry] | None = None,
) -> Carry:
    """Call `work` on all the items of lists of these `lengths`, `width` items at a time.

    If `first` is given, it does the first pass, outside the loop and even if there are no items. On
    a GPU the host waits for each test of a loop's condition, and when one pass is enough this saves
    one of the two tests.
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
    """Move the unwanted items' indices out of range, so that a scatter drops those items."""
    return jnp.where(wanted, index, ASLEEP)


class Awake(NamedTuple):
    """Each fly's list of the neurons that are stepped.

    Items that are passed to its methods must be sorted by fly.
    """

    neurons: Int[Array, "fly place"]
    places: Int[Array, "fly neuron"]  # each neuron's index in the list, or ASLEEP
    length: Int[Array, " fly"]

    def wake(self, fly: Array, neuron: Array, wanted: Array) -> "Awake":
        """Add these neurons to the lists, each only once. Of duplicate items, the first wins."""
        claim = _CLAIMED + jnp.arange(len(fly), dtype=jnp.int32)
        indices = self.places.at[fly, only(wanted, neuron)].min(claim, mode="drop")
        return self._replace(places=indices).append(fly, neuron, indices[fly, neuron] == claim)

    def append(self, fly: Array, neuron: Array, wanted: Array) -> "Awake":
        """Append the wanted neurons to their flies' lists.

        They are counted with a running sum, because a GPU does additions to one address one at a
        time.
        """
        after = jnp.cumsum(wanted, dtype=jnp.int32)
        before, others = after - wanted, jnp.pad(fly, 1, constant_values=-1)
        # Each fly's first item notes the count before it, and its last the count after it.
        none = jnp.zeros_like(self.length)
        began = none.at[only(fly != others[:-2], fly)].set(before, mode="drop")
        ended = none.at[only(fly != others[2:], fly)].set(after, mode="drop")
        index, length = (self.length - began)[fly] + before, self.length + ended - began
        return Awake(
            self.neurons.at[fly, only(wanted, index)].set(neuron, mode="drop"),
            self.places.at[fly, only(wanted, neuron)].set(index, mode="drop"),
            length,
        )
