"""The native kernel's inner loop. Only neurons that may fire with no more input are stepped."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from fly.brain import poisson
from fly.brain.kernel import GAIN_UNIT, MV_PER_UV, RASTER_BITS, Drive, Strengths

# A cell's v and g are those of step `at`, after that step's integration. A spike sets them to 0
# and `at` to the end of the freeze, so input that comes before `at` is dropped.
CELL = np.dtype([("v", "f8"), ("g", "f8"), ("at", "i4"), ("flags", "u4")])
SILENCED, LISTED, STIMULATED, OPEN = 1, 2, 4, 8  # OPEN: its input has a chance at this step
GROUP_SHIFT = 8  # the flags' higher bits are the cell's group
RAISED = np.dtype([("mv", "f8"), ("at", "i8")])  # how far a threshold was above rest, and when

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
    edges: NDArray[np.int32]  # receiver and synapses, side by side
    junction_offsets: NDArray[np.int64]
    junctions: NDArray[np.int32]  # by sender: the junction's number, its receiver and its delay
    driven: NDArray[np.int32]
    watch_slots: NDArray[np.int32]  # -1 if not watched
    decay: NDArray[np.float64]
    threshold_mv: float
    synapse_mv: float
    input_mv: float
    peak_gain: float
    delay_steps: int
    refractory_steps: int
    longest_junction_steps: int


class Fly(NamedTuple):
    """One fly's state and results."""

    cells: NDArray
    raised: NDArray  # empty if no cell adapts
    listed: NDArray[np.int32]
    queue: NDArray[np.int32]
    cursors: NDArray[np.int32]
    counts: NDArray[np.int32]
    raster: NDArray[np.uint32]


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


@_inlined
def _enlist(cell: Any, neuron: int, listed: NDArray, count: int) -> int:
    if cell.flags & LISTED:
        return count
    cell.flags |= LISTED
    listed[count] = neuron
    return count + 1


@_inlined
def _kick(cell: Any, step: int, rise_mv: float, decay: NDArray) -> bool:
    """Raise v, unless the cell is frozen."""
    if cell.at > step:
        return False
    _catch_up(cell, step, decay)
    cell.v += rise_mv
    return True


@_inlined
def _passes_raised(v: float, raised: Any, step: int, rise_uv: int, fall_steps: int) -> bool:
    """Whether a `v` above the resting threshold passes the adapted one, which then rises."""
    now_mv = raised.mv * np.exp((raised.at - step) / fall_steps)
    if v <= now_mv:
        return False
    raised.mv, raised.at = now_mv + MV_PER_UV * rise_uv, step
    return True


@_compiled
def _open_channels(
    cells: NDArray, driven: NDArray, drive: Any, offset: int, places: NDArray, draws: NDArray
) -> int:
    """List the driven neurons that may get an event at this step, with their word and chance."""
    count = 0
    for place in range(len(places)):
        chance = 0
        for channel in range(len(drive.chances)):
            chance += drive.gates[offset, channel] * np.int64(drive.chances[channel, place])
        cell = cells[driven[place]]
        cell.flags = cell.flags & ~OPEN | OPEN * (chance > 0)
        if chance:
            places[count], draws[0, count] = place, drive.neuron_words[place]
            draws[1, count] = min(chance, poisson.MAX_CHANCE)
            count += 1
    return count


@_inlined
def _gates_move(gates: NDArray, offset: int) -> bool:
    moved = offset == 0
    for channel in range(gates.shape[1]):
        moved |= gates[offset, channel] != gates[offset - 1, channel]
    return moved


@_compiled
def _conduct(net: Network, fly: Fly, junction_uv: NDArray, step: int, end: int, count: int) -> int:
    """Pass earlier spikes through gap junctions. Those of the last step lie just before `end`."""
    for age in range(1, net.longest_junction_steps + 1):
        first = end - fly.cursors[DUE + (step - age) % net.delay_steps]
        for place in range(first, end):
            sender = fly.queue[place % len(fly.queue)]
            for row in range(net.junction_offsets[sender], net.junction_offsets[sender + 1]):
                junction, neuron, delay_steps = net.junctions[row]
                cell, rise_mv = fly.cells[neuron], MV_PER_UV * junction_uv[junction]
                if delay_steps == age and rise_mv and _kick(cell, step, rise_mv, net.decay):
                    count = _enlist(cell, neuron, fly.listed, count)
        end = first
    return count


@_compiled
def _advance_fly(net: Network, fly: Fly, strengths: Any, drive: Any) -> None:
    cells, raised, listed, queue, cursors, counts, raster = fly
    offsets, edges, decay, driven = net.offsets, net.edges, net.decay, net.driven
    threshold_mv, peak_gain = net.threshold_mv, net.peak_gain
    count, head, tail = cursors[LISTED_COUNT], cursors[QUEUE_HEAD], cursors[QUEUE_TAIL]
    weights_mv = net.synapse_mv * (strengths.gains / GAIN_UNIT)
    places, draws = np.empty_like(driven), np.empty((2, len(driven)), np.uint32)
    drawn, live = np.empty(len(driven), np.uint32), 0

    for offset in range(len(drive.step_words)):
        step = drive.first_step + offset
        if _gates_move(drive.gates, offset):
            live = _open_channels(cells, driven, drive, offset, places, draws)

        # Integrate, and test the threshold.
        kept = queued = 0
        for place in range(count):
            neuron = listed[place]
            cell = cells[np.uintp(neuron)]
            _catch_up(cell, step, decay)
            fires = cell.v > threshold_mv
            if fires and len(raised):
                rise_uv = strengths.adaptation_uv[cell.flags >> GROUP_SHIFT]
                fires = _passes_raised(
                    cell.v - threshold_mv, raised[neuron], step, rise_uv, strengths.adaptation_steps
                )
            if fires:
                freeze_steps = 1 if cell.flags & (STIMULATED | OPEN) else net.refractory_steps
                cell.v, cell.g, cell.at = 0.0, 0.0, step + freeze_steps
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
                cell.flags ^= LISTED
        count = kept

        if net.longest_junction_steps:
            count = _conduct(net, fly, strengths.junction_uv, step, tail - queued, count)

        # Deliver the spikes of one delay ago.
        due = DUE + step % net.delay_steps
        for _ in range(cursors[due]):
            sender = queue[head]
            head = (head + 1) % len(queue)
            group = cells[sender].flags >> GROUP_SHIFT
            for edge in range(offsets[sender], offsets[sender + 1]):
                neuron = edges[np.uintp(edge), 0]
                cell = cells[np.uintp(neuron)]
                if cell.at <= step:
                    _catch_up(cell, step, decay)
                    weight_mv = weights_mv[np.uintp(group), np.uintp(cell.flags >> GROUP_SHIFT)]
                    cell.g += weight_mv * edges[np.uintp(edge), 1]
                    if _may_fire(cell, threshold_mv, peak_gain):
                        count = _enlist(cell, neuron, listed, count)
        cursors[due] = queued

        # Deliver input events. Drawing them has a loop of its own, which vectorises.
        step_word = drive.step_words[offset]
        for place in range(live):
            drawn[place] = np.uint32(_mix(step_word ^ draws[0, place])) < draws[1, place]
        for place in range(live):
            if drawn[place]:
                neuron = driven[places[place]]
                if _kick(cells[neuron], step, net.input_mv, decay):
                    count = _enlist(cells[neuron], neuron, listed, count)
        for place in range(len(driven) if len(drive.events) else 0):
            neuron, rise_mv = driven[place], net.input_mv * drive.events[offset, place]
            if rise_mv and _kick(cells[neuron], step, rise_mv, decay):
                count = _enlist(cells[neuron], neuron, listed, count)

    cursors[LISTED_COUNT], cursors[QUEUE_HEAD], cursors[QUEUE_TAIL] = count, head, tail


@_compiled
def advance_flies(net: Network, rows: NDArray, f: Fly, s: Strengths, d: Drive) -> None:
    """Advance these rows of a batch in place."""
    for i in rows:
        _advance_fly(
            net,
            Fly(f[0][i], f[1][i], f[2][i], f[3][i], f[4][i], f[5][i], f[6][i]),
            Strengths(s[0][i], s[1][i], s[2][i], s[3][i]),
            Drive(d[0][i], d[1][i], d[2][i], d[3][i], d[4][i], d[5][i], d[6][i]),
        )
