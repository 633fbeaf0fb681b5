"""The plots of a brain's input, spikes, readouts and voltages, which share one axis of time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fly.brain.lif import REST_MV
from fly.live.frames import NO_NEURONS, Circuit, Frame
from fly.live.page.style import GROUP_COLOURS, html

WIDTH, HEIGHT = 360, 34  # of one strip, in pixels
SIDE_COLOURS, ONE_COLOUR = GROUP_COLOURS[:2], "#333"
MAX_INPUT_STRIPS = 2  # More channels than this are shown as bars.
LEAST_ACTIVITY = 1e-3  # A unit that has no spikes is marked in the raster above this activity.


class Strip(NamedTuple):
    title: str
    note: str
    lines: list[tuple[str, str]]  # each line's colour and its SVG path
    threshold_y: float | None = None
    height: int = HEIGHT
    legend: Sequence[tuple[str, str]] = ()
    thickness: float = 1.2


class Band(NamedTuple):
    """The raster of some neurons, which are sorted by side and then by type."""

    name: str
    size: int
    rows: NDArray  # each neuron's row of pixels, or -1 if it is not one of them
    height: int


class Window:
    """The frames of one fly in a span of time, which ends at the right edge of the plots."""

    def __init__(self, frames: Sequence[Frame], fly: int, end: float, ticks: float) -> None:
        self.frames, self._fly, self._start, self._ticks = frames, fly, end - ticks, ticks
        self.own = [x for x in frames if x.firing.fly == fly]  # These have its spikes.

    def series(self, name: str) -> NDArray:
        return np.array([x.values[name][self._fly] for x in self.frames])

    def columns(self, ticks: NDArray) -> NDArray:
        return np.floor((ticks - self._start) * (WIDTH / self._ticks)).astype(int)

    def firing(self, tick_steps: int) -> tuple[NDArray, NDArray, NDArray | None]:
        """The neuron and the time in ticks of each spike, and the activities if there are none."""
        each = [x.firing for x in self.own]
        neurons = np.concatenate([NO_NEURONS, *(x.neurons for x in each)])
        steps = np.concatenate([NO_NEURONS, *(x.steps for x in each)])
        ticks = np.repeat([x.tick for x in self.own], [len(x.neurons) for x in each])
        graded = [x.activity for x in each if x.activity is not None]
        return neurons, ticks + steps / tick_steps, np.concatenate(graded) if graded else None


class Plots:
    def __init__(self, circuit: Circuit, tick_steps: int) -> None:
        self._circuit, self._tick_steps = circuit, tick_steps
        self._unit = " Hz" * circuit.spiking
        self._types, self._sides = (circuit.graph.annotation(x) for x in ("type", "side"))
        self._strongest = 1e-9  # The bars are scaled to the strongest input so far.
        others = np.setdiff1d(np.arange(circuit.graph.size), [*circuit.driven, *circuit.readout])
        bands = (
            ("sensory", circuit.driven, 34),
            ("other", others, 22),
            ("read out", circuit.readout, 14),
        )
        self._bands = [self._band(*each) for each in bands if len(each[1])]
        self._chosen: list[Band] = []

    def choose(self, neurons: NDArray) -> None:
        """Give these neurons a raster of their own."""
        self._chosen = [self._band("selected", neurons, 14)]

    def drawn(self, window: Window, probes: tuple[int, ...], span_s: float) -> str:
        inputs, names = window.series("inputs"), self._circuit.channels.names
        ends = window.columns(np.array([x.tick + 1 for x in window.frames]))
        self._strongest, strips, bars = max(self._strongest, inputs.max()), [], []
        for index, name in enumerate(names):
            if len(names) <= MAX_INPUT_STRIPS:
                strips.append(self._strip(name, ends, inputs[:, index], np.nan, "", self._unit))
            else:
                now = inputs[-1, index]
                bars.append((name, 100 * now / self._strongest, f"{now.max():.3g}{self._unit}"))
        values, thresholds = window.series("gauges"), window.series("thresholds")[-1]
        gauges = []
        for index, gauge in enumerate(self._circuit.gauges):
            unit = self._unit * ("policy" not in gauge.name)
            own = values[:, index], thresholds[index], gauge.effect, unit
            gauges.append(self._strip(gauge.name.replace("_", " "), ends, *own))
        sections = {
            "Input": strips,
            "Spikes" if self._circuit.spiking else "Active units": self._rasters(window),
        }
        sections |= {"Readouts": gauges} | (
            {"Voltage": [self._voltages(window, probes)]} if probes else {}
        )
        return html("plots", sections, bars, span_s, WIDTH)

    def _band(self, name: str, neurons: NDArray, height: int) -> Band:
        neurons = neurons[np.lexsort([x[neurons].astype(str) for x in (self._types, self._sides)])]
        rows = np.full(self._circuit.graph.size, -1, np.int8)
        rows[neurons] = (np.arange(len(neurons)) + 0.5) * height / len(neurons)
        return Band(name, len(neurons), rows, height)

    def _rasters(self, window: Window) -> list[Strip]:
        neurons, ticks, activity = window.firing(self._tick_steps)
        columns, strips = window.columns(ticks), []
        shown = (columns >= 0) & (columns < WIDTH)
        shown &= activity is None or activity > LEAST_ACTIVITY
        neurons, columns = neurons[shown], columns[shown]
        # A graded activity lasts for its whole tick.
        width = 1 if activity is None else int(np.ptp(window.columns(np.arange(2)))) + 1
        for name, size, rows, height in self._bands + self._chosen:
            marked, own = np.zeros((height, WIDTH + width + 2), np.int8), rows[neurons] >= 0
            for shift in range(width):
                marked[rows[neurons[own]], columns[own] + 1 + shift] = 1
            ys, xs = np.nonzero(np.diff(marked))
            runs = zip(xs[::2].tolist(), ys[::2].tolist(), xs[1::2].tolist(), strict=True)
            path = "".join(f"M{first} {y}.5H{last}" for first, y, last in runs)
            note = f"{np.count_nonzero(own):,} spikes" * self._circuit.spiking
            thickness = max(height / size - 0.5, 1)
            strips.append(
                Strip(f"{size:,} {name}", note, [("#222", path)], None, height, (), thickness)
            )
        return strips

    def _strip(
        self, name: str, columns: NDArray, values: NDArray, threshold: float, effect: str, unit: str
    ) -> Strip:
        sided = not np.isnan(values[-1, 1])
        values, known = values[:, : 1 + sided], not np.isnan(threshold)
        low = min(values.min(), 0)
        high = max(values.max(), 1.25 * threshold if known else 0, low + 1e-9)
        colours = SIDE_COLOURS if sided else [ONE_COLOUR]
        lines = [(x, _path(columns, y, low, high)) for x, y in zip(colours, values.T, strict=True)]
        now = " | ".join(f"{x:.0f}" if unit else f"{x:.2g}" for x in values[-1]) + unit
        title = f"{name}: {effect} above {threshold:.3g}" if known else name
        return Strip(title, now, lines, float(_heights(threshold, low, high)) if known else None)

    def _voltages(self, window: Window, probes: tuple[int, ...]) -> Strip:
        frames, threshold_mv = (
            [x for x in window.own if x.firing.probes == probes],
            self._circuit.threshold_mv or 0,
        )
        names = [self._types[x] or str(self._circuit.graph.ids[x]) for x in probes]
        sides, lines = [self._sides[x][:1].upper() for x in probes], []
        legend = [*zip(GROUP_COLOURS, map("{} {}".format, names, sides), strict=False)]
        low, high, height = -2.0, 1.3 * threshold_mv, 46
        if frames:
            # A driven neuron is far above threshold for one step, and a stopped fly has NaN.
            v_mv = np.nan_to_num(np.vstack([x.firing.v_mv for x in frames])).clip(max=high)  # type: ignore[misc]
            within = np.arange(self._tick_steps) / self._tick_steps
            columns = window.columns((np.array([x.tick for x in frames])[:, None] + within).ravel())
            low = min(low, v_mv.min())
            for colour, own in zip(GROUP_COLOURS, v_mv.T, strict=False):
                lines.append((colour, _path(columns, own, low, high, height)))
        threshold_y = float(_heights(threshold_mv, low, high, height))
        note = f"{REST_MV + low:.0f} to {REST_MV + high:.0f} mV"
        return Strip("dashed is the threshold", note, lines, threshold_y, height, legend)


def _heights(values: NDArray | float, low: float, high: float, height: int = HEIGHT) -> NDArray:
    return np.rint(1 + (height - 2) * (high - np.asarray(values)) / (high - low)).astype(int)


def _path(columns: NDArray, values: NDArray, low: float, high: float, height: int = HEIGHT) -> str:
    """A line through the greatest and the least value in each column of pixels."""
    firsts = np.flatnonzero(np.diff(columns, prepend=columns[0] - 1))
    extremes = [x.reduceat(values, firsts) for x in (np.maximum, np.minimum)]
    xs, ys = columns[firsts].repeat(2), _heights(np.ravel(extremes, "F"), low, high, height)
    bends = np.ones(len(ys), bool)
    bends[1:-1] = (ys[1:-1] != ys[2:]) | (ys[1:-1] != ys[:-2])
    return "M" + " ".join(map(str, np.ravel([xs[bends], ys[bends]], "F").tolist()))
