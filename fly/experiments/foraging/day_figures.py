"""The figures of the day experiment: an ethogram, and maps of the flies' paths."""

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from fly.base.columns import Columns
from fly.experiments.foraging.day_trial import BEHAVIOURS
from fly.scene.table import Table
from fly.viz.props import draw_obstacles

COLOURS = dict(zip(BEHAVIOURS, ["#d55e00", "#0072b2", "#e69f00", "#009e73", "0.92"], strict=True))
MAX_ROWS, MAX_MAPS = 64, 16


def _spread(trials: Columns, most: int) -> np.ndarray:
    """The indices of at most `most` trials, evenly spaced over all of them."""
    count = len(trials["trial"])
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _name(trials: Columns, row: int) -> str:
    return f"{trials['arm'][row]} {trials['trial'][row]}"


def ethogram(trials: Columns, duration_s: float) -> Figure:
    rows = _spread(trials, MAX_ROWS)
    fig = Figure((11, 4.5 + 0.13 * len(rows)), layout="constrained")
    strip, inside = fig.subplots(2, sharex=True, height_ratios=[1 + len(rows) / 20, 1])
    strip.imshow(
        trials["behaviour"][rows],
        ListedColormap([*COLOURS.values()]),
        aspect="auto",
        interpolation="nearest",
        vmin=-0.5,
        vmax=len(COLOURS) - 0.5,
        extent=(0, duration_s, len(rows) - 0.5, -0.5),
    )
    strip.set_yticks(range(len(rows)), [_name(trials, row) for row in rows], fontsize=7)
    keys = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    strip.legend(handles=keys, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False)
    time_s = np.linspace(0, duration_s, trials["behaviour"].shape[1] + 1)[1:]
    for name, full in [("hunger", 1), ("energy", 100), ("load", 1), ("fatigue", 1)]:
        inside.plot(time_s, trials[name][0] / full, label=name if full == 1 else f"{name} / {full}")
    inside.set(xlabel="Time (s)", ylabel=f"Inside {_name(trials, 0)}", ylim=(-0.03, 1.03))
    inside.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False)
    return fig


def paths(trials: Columns, table: Table) -> Figure:
    rows, half_cm = _spread(trials, MAX_MAPS), np.array(table.half_size_cm)
    across = min(len(rows), 4)
    down = -(-len(rows) // across)
    fig = Figure((max(2.9 * across, 7), 2.1 * down + 1), layout="constrained")
    for index, row in enumerate(rows):
        axes = fig.add_subplot(down, across, index + 1, aspect="equal", xticks=[], yticks=[])
        axes.add_patch(Rectangle(tuple(-half_cm), *2 * half_cm, color="#f5efe3"))
        draw_obstacles(axes, table.solids)
        x, y, doing = (trials[name][row] for name in ("path_x_cm", "path_y_cm", "behaviour"))
        axes.plot(x, y, color=COLOURS["flying"], lw=0.6)
        for name, style in [("walking", "."), ("down", "x")]:
            chosen = doing == BEHAVIOURS.index(name)
            axes.plot(x[chosen], y[chosen], style, color=COLOURS[name], ms=2 if style == "." else 6)
        colours = np.where(trials["food_is_bitter"][row], "purple", COLOURS["feeding"])
        axes.scatter(trials["food_x_cm"][row], trials["food_y_cm"][row], 22, colours, zorder=3)
        axes.set_title(_name(trials, row), fontsize=8)
        axes.set_frame_on(False)
    fig.suptitle(
        f"Flights (blue), walks (green), falls (x), and sweet (yellow) and bitter (purple) food\n"
        f"as it lay at the end, on a table of {2 * half_cm[0]:g} x {2 * half_cm[1]:g} cm",
        fontsize=9,
    )
    return fig
