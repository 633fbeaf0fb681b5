"""How the native kernel lays out one fly's brain in one array of words.

A neuron gets a cell, which is the record of its state, when it is first touched by input. Until
then it costs one word. The room for its cell is never written, so the operating system need not
even map it.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from fly.brain.kernel import Traits
from fly.compiled import cached_njit

# u = v + k g decays with the membrane's time constant alone, and g with the synapse's. Time is
# divided into epochs. A charge holds u and g as they would have been at the start of the epoch, so
# it changes only when input arrives. A synapse touches nothing but the charge, so a frozen
# (refractory) cell takes input too, and its charge is wiped at the step `thaw`.
CHARGE = np.dtype([("g", "f8"), ("u", "f8")])
CELL = np.dtype(
    [
        ("neuron", "u4"),
        ("flags", "u4"),
        ("thaw", "i4"),
        ("watch", "i4"),
        ("first_edge", "u4"),  # this and the next two are set when it first fires
        ("degree", "u4"),
        ("first_target", "u4"),
        ("spare", "u4"),  # so that no cell straddles two lines of the processor's cache
    ]
)
RAISED = np.dtype([("mv", "f8"), ("at", "i8")])  # how far a threshold was above rest, and when

# OPEN means that the cell may get an input event in this step.
SILENCED, STIMULATED, OPEN = 1, 2, 4
GROUP_SHIFT = 8  # the flags' higher bits are the cell's group
UNTOUCHED = 2**31  # A neuron's slot holds this bit and its flags, or else its cell's index.

NO_TARGETS = 2**32 - 1  # the `first_target` of a cell whose receivers' cells are not cached
# The size of that cache. A cell that finds no room in it looks up its receivers' cells at every
# spike.
TARGETS_PER_NEURON = 3

# The indices into `Memory.cursors`. It holds the numbers of cells, of targets and of listed cells,
# then the ends of the two queues, then the number of queued spikes for each step of the delay.
CELL_COUNT, TARGET_COUNT, LISTED_COUNT = range(3)
QUEUE_HEAD, QUEUE_TAIL, FROZEN_HEAD, FROZEN_TAIL, DUE = range(3, 8)
_LINE_WORDS = 16

compiled = cached_njit(error_model="numpy")
# Inlined functions allocate nothing, so reference counting is off. It would take most of their
# time.
inlined = numba.njit(forceinline=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


def _prefetch(_context: Any, array: Any, row: Any) -> Any:
    """Ask the processor for a row of an array that will soon be read. It may be out of range."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        view = context.make_array(signature.args[0])(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], signature.args[1], numba.intp)
        offset = builder.mul(index, builder.extract_value(view.strides, 0))
        address = cgutils.pointer_add(builder, view.data, offset, cgutils.voidptr_t)
        options = [cgutils.int32_t(x) for x in (0, 3, 1)]  # to read, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [x.type for x in (address, *options)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *options])

    return numba.void(array, row), generate


prefetch: Any = intrinsic(_prefetch)


class Memory(NamedTuple):
    """Views of the parts of one fly's array of words."""

    cursors: NDArray[np.uint32]
    slots: NDArray[np.uint32]
    listed: NDArray[np.uint32]  # the cells that may fire with no more input
    queue: NDArray[np.uint32]  # the cells whose spikes are on their way
    frozen: NDArray[np.uint32]  # the queue of refractory cells, in the order in which they thaw
    targets: NDArray[np.uint32]  # for cells that have fired, the cell of each of their receivers
    asleep: NDArray[np.uint8]  # by cell: 1 if it is neither listed nor frozen
    charges: NDArray
    cells: NDArray  # The driven neurons' cells come first.
    raised: NDArray  # empty if no cell adapts


def layout(size: int, queue: int, delay_steps: int) -> NDArray[np.int64]:
    """Where each part of a `Memory` starts, and where the last ends."""
    targets = (TARGETS_PER_NEURON + 1) * size  # the cache, and room for one more sender
    lists = DUE + delay_steps, size, size, queue, size + 1, targets
    words = np.array([*lists, size // 4 + 1, *[size] * 3])
    words[-3:] *= CHARGE.itemsize // 4, CELL.itemsize // 4, RAISED.itemsize // 4
    return np.append(0, np.cumsum(-(-words // _LINE_WORDS) * _LINE_WORDS))


@compiled
def parts(words: NDArray[np.uint32], at: NDArray[np.int64]) -> Memory:
    return Memory(
        words[: at[1]],
        words[at[1] : at[2]],
        words[at[2] : at[3]],
        words[at[3] : at[4]],
        words[at[4] : at[5]],
        words[at[5] : at[6]],
        words[at[6] : at[7]].view(np.uint8),
        words[at[7] : at[8]].view(CHARGE),
        words[at[8] : at[9]].view(CELL),
        words[at[9] :].view(RAISED),
    )


@inlined
def wipe(memory: Memory, slot: Any) -> None:
    memory.charges[slot].g, memory.charges[slot].u, memory.asleep[slot] = 0.0, 0.0, 1


@inlined
def _put_at_rest(memory: Memory, slot: Any) -> None:
    wipe(memory, slot)
    memory.cells[slot].thaw = 0
    if len(memory.raised):
        memory.raised[slot].mv, memory.raised[slot].at = 0.0, 0


@inlined
def following(place: Any, queue: NDArray) -> np.uint32:
    return np.uint32(place + 1 if place + 1 < len(queue) else 0)


@inlined
def touch(memory: Memory, neuron: int, watch_slots: NDArray[np.int32]) -> np.uint32:
    """The index of a neuron's cell. If the neuron has no cell yet, one is made at rest."""
    slot = memory.slots[neuron]
    if slot >= UNTOUCHED:
        flags, slot = slot - UNTOUCHED, memory.cursors[CELL_COUNT]
        memory.slots[neuron], memory.cursors[CELL_COUNT] = slot, slot + 1
        cell = memory.cells[slot]
        cell.neuron, cell.flags, cell.watch = neuron, flags, watch_slots[neuron]
        cell.first_target = NO_TARGETS
        _put_at_rest(memory, slot)
    return slot


@compiled
def init(rows: NDArray, at: NDArray, traits: Traits, driven: NDArray, watch: NDArray) -> None:
    """Put the brain in each row at rest. Each array of `traits` also has a row for each brain."""
    for row in range(len(rows)):
        memory = parts(rows[row], at)
        memory.cursors[:] = 0
        silenced, stimulated, groups = traits[0][row], traits[1][row], traits[2][row]  # type: ignore[index]
        for neuron in range(len(silenced)):
            flags = SILENCED * silenced[neuron] | groups[neuron] << GROUP_SHIFT
            memory.slots[neuron] = UNTOUCHED | flags
        for index, neuron in enumerate(driven):
            memory.cells[touch(memory, neuron, watch)].flags |= STIMULATED * stimulated[index]


@compiled
def renew(rows: NDArray, at: NDArray, renewals: tuple) -> None:
    """Carry out each row's `Renewal`. A reset's cost grows with the cells, not all the neurons."""
    resets, changes, silenced, groups = renewals
    for row in range(len(rows)):
        if not (resets[row] or changes[row]):
            continue
        memory = parts(rows[row], at)
        if resets[row]:
            memory.cursors[LISTED_COUNT:] = 0
            for slot in range(memory.cursors[CELL_COUNT]):
                _put_at_rest(memory, slot)
        if changes[row]:
            for neuron in range(silenced.shape[1]):
                _set_flags(memory, neuron, SILENCED, SILENCED * silenced[row, neuron])
            for neuron in range(groups.shape[1]):
                _set_flags(memory, neuron, 255 << GROUP_SHIFT, groups[row, neuron] << GROUP_SHIFT)


@inlined
def _set_flags(memory: Memory, neuron: int, mask: int, flags: int) -> None:
    slot = memory.slots[neuron]
    if slot >= UNTOUCHED:
        memory.slots[neuron] = slot & ~mask | flags
    else:
        memory.cells[slot].flags = memory.cells[slot].flags & ~mask | flags
