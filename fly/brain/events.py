"""The native kernel's inner loop. Only neurons that may fire with no more input are stepped."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fly.brain import poisson
from fly.brain.kernel import RASTER_BITS

# A cell's v and g are those of step `at`, after that step's integration. A spike sets them to 0
# and `at` to the end of the freeze, so input that comes before `at` is dropped.
CELL = np.dtype([("v", "f8"), ("g", "f8"), ("at", "i4"), ("flags", "u4")])
SILENCED, LISTED = 1, 2

# The cursors: how many cells are listed, then the ends of the queue, then the number of queued
# spikes for each step of the delay.
LISTED_COUNT, QUEUE_HEAD, QUEUE_TAIL, DUE = 0, 1, 2, 3

DECAY_STEPS = 1024  # the table of decays; longer gaps take several look-ups

_compiled = numba.njit(nogil=True, cache=True, error_model="numpy")
_inlined = numba.njit(forceinline=True, error_model="numpy")
_mix = _inlined(poisson.mix)


class Network(NamedTuple):
    """What all flies share."""

    offsets: NDArray[np.int64]
    edges: NDArray[np.int32]  # receiver and signed synapses, side by side
    freeze_steps: NDArray[np.int32]
    driven: NDArray[np.int32]
    watch_slots: NDArray[np.int32]  # -1 if not watched
    decay: NDArray[np.float64]
    threshold_mv: float
    synapse_mv: float
    input_mv: float
    peak_gain: float
    delay_steps: int


@_inlined
def _catch_up(cell: Any, step: int, decay: NDArray) -> None:
    gap = step - cell.at
    v, g = cell.v, cell.g
    while gap > DECAY_STEPS and abs(v) + abs(g) > 1e-30:
        v, g = decay[-1, 0] * v + decay[-1, 1] * g, decay[-1, 2] * g
        gap -= DECAY_STEPS
    row = np.uintp(min(gap, DECAY_STEPS))
    cell.v, cell.g, cell.at = decay[row, 0] * v + decay[row, 1] * g, decay[row, 2] * g, step


@_inlined
def _may_fire(cell: Any, threshold_mv: float, peak_gain: float) -> bool:
    """v never rises above both itself and g, nor by more than `peak_gain` g."""
    rising = (cell.g > threshold_mv) & (max(cell.v, 0.0) + peak_gain * cell.g > threshold_mv)
    return rising | (cell.v > threshold_mv)


@_compiled
def _advance_fly(
    net: Network,
    cells: NDArray,
    listed: NDArray,
    queue: NDArray,
    cursors: NDArray,
    counts: NDArray,
    raster: NDArray,
    first_step: int,
    step_words: NDArray,
    neuron_words: NDArray,
    chances: NDArray,
    events: NDArray,
) -> None:
    offsets, edges, decay, driven = net.offsets, net.edges, net.decay, net.driven
    threshold_mv, peak_gain = net.threshold_mv, net.peak_gain
    count, head, tail = cursors[LISTED_COUNT], cursors[QUEUE_HEAD], cursors[QUEUE_TAIL]
    any_input = len(events) > 0 or chances.any()
    arrivals = np.zeros(len(driven), np.int32)

    for offset in range(len(step_words)):
        step = first_step + offset

        # Integrate, and test the threshold.
        kept = queued = 0
        for place in range(count):
            neuron = listed[place]
            cell = cells[np.uintp(neuron)]
            _catch_up(cell, step, decay)
            if cell.v > threshold_mv:
                cell.v, cell.g, cell.at = 0.0, 0.0, step + net.freeze_steps[neuron]
                slot = net.watch_slots[neuron]
                if slot >= 0:
                    counts[slot] += 1
                    if len(raster):
                        raster[offset // RASTER_BITS, slot] |= 1 << (offset % RASTER_BITS)
                if not cell.flags & SILENCED:
                    queue[tail] = neuron
                    tail = (tail + 1) % len(queue)
                    queued += 1
            if _may_fire(cell, threshold_mv, peak_gain):
                listed[kept] = neuron
                kept += 1
            else:
                cell.flags &= SILENCED
        count = kept

        # Deliver the spikes of one delay ago.
        due = DUE + step % net.delay_steps
        for _ in range(cursors[due]):
            sender = queue[head]
            head = (head + 1) % len(queue)
            for edge in range(offsets[sender], offsets[sender + 1]):
                neuron = edges[np.uintp(edge), 0]
                cell = cells[np.uintp(neuron)]
                if cell.at <= step:
                    _catch_up(cell, step, decay)
                    cell.g += net.synapse_mv * edges[np.uintp(edge), 1]
                    if _may_fire(cell, threshold_mv, peak_gain) and not cell.flags & LISTED:
                        cell.flags |= LISTED
                        listed[count] = neuron
                        count += 1
        cursors[due] = queued

        # Deliver input events. Drawing them has a loop of its own, which vectorises.
        if not any_input:
            continue
        step_word = step_words[offset]
        for place in range(len(driven)):
            arrivals[place] = np.uint32(_mix(step_word ^ neuron_words[place])) < chances[place]
        if len(events):
            arrivals += events[offset]
        for place in range(len(driven)):
            if not arrivals[place]:
                continue
            cell = cells[driven[place]]
            if cell.at <= step:
                _catch_up(cell, step, decay)
                cell.v += net.input_mv * arrivals[place]
                if not cell.flags & LISTED:
                    cell.flags |= LISTED
                    listed[count] = driven[place]
                    count += 1

    cursors[LISTED_COUNT], cursors[QUEUE_HEAD], cursors[QUEUE_TAIL] = count, head, tail


@_compiled
def advance_flies(net: Network, flies: NDArray, state: tuple, drive: tuple) -> None:
    """Advance the rows `flies` of a batch in place."""
    cells, listed, queue, cursors, counts, raster = state
    first_step, step_words, neuron_words, chances, events = drive
    for i in flies:
        _advance_fly(
            net, cells[i], listed[i], queue[i], cursors[i], counts[i], raster[i],
            first_step[i], step_words[i], neuron_words[i], chances[i], events[i],
        )  # fmt: skip
