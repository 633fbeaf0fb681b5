"""How well does a policy fly? `flyloop eval.flight`."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from matplotlib.figure import Figure

from fly import clock
from fly.base.columns import Columns
from fly.base.defaults import default
from fly.errors import Range
from fly.experiments.skill_evaluation import SkillTest
from fly.motor.skills import catch_protocol, flight_protocol
from fly.motor.skills.protocol import SkillProtocol
from fly.runs import Levels, Unused, frame_of

# These describe saccades of real flies (Drosophila hydei). They are from Muijres et al. 2015, taken
# second-hand.
REAL_DURATION_MS, REAL_DURATION_SD_MS = 49, 18
REAL_PEAK_RAD_S, REAL_BANK_DEG = 43, 27


@dataclass(frozen=True, kw_only=True)
class FlightTest(SkillTest):
    files = "flight.png", "catch.png"

    # True lets flies go in the air, `trials` at each pitch and roll, for flight to catch.
    catch: bool = False
    pitches_deg: Annotated[Levels[float], Range(-90, 90)] = default([*range(-90, 91, 15)])
    rolls_deg: Annotated[Levels[float], Range(-180, 180)] = default([*range(-135, 181, 45)])

    def unused(self) -> Unused:
        names = ["pitches_deg", "rolls_deg"] * (not self.catch)
        return super().unused() | {"without catch=true": names}

    def protocol(self) -> SkillProtocol:
        if self.catch:
            return catch_protocol.protocol(self.pitches_deg, self.rolls_deg)
        return flight_protocol.protocol()

    def figure(self, trials: Columns) -> Figure:
        if self.catch:
            return catch_figure(trials)
        fig = Figure((12, 3.8), layout="constrained")
        yaw, bank, error = fig.subplots(1, 3)
        time_ms = (np.arange(flight_protocol.TRACE_TICKS) + 1) * clock.TICK_MS
        for axes, name, label, real in [
            (yaw, "yaw_rate_rad_s", "Yaw rate (rad/s)", REAL_PEAK_RAD_S),
            (bank, "bank_deg", "Bank into the turn (deg)", REAL_BANK_DEG),
        ]:
            low, middle, high = np.percentile(trials[name], [5, 50, 95], axis=0)
            axes.plot(time_ms, middle, label="median, and 5-95 %")
            axes.fill_between(time_ms, low, high, alpha=0.25)
            axes.axhline(real, color="C1", linestyle="--", label="real fly: peak")
            span = REAL_DURATION_MS + REAL_DURATION_SD_MS * np.array([-1, 1])
            axes.axvspan(*span, color="C1", alpha=0.1, label="real fly: duration, mean and SD")
            axes.set(xlabel="Time since the command to turn 90 deg (ms)", ylabel=label)
        lines = yaw.get_legend_handles_labels()
        fig.legend(*lines, loc="outside upper left", ncols=3, frameon=False)
        error.plot(100 * trials["load"], trials["velocity_error_cm_s"], ".")
        error.axhline(flight_protocol.MAX_VELOCITY_ERROR_CM_S, color="0.4", linestyle="--")
        error.set(xlabel="Extra mass (%)", ylabel="Velocity error of the worst command (cm/s)")
        error.set_ylim(bottom=0)
        return fig


def catch_figure(trials: Columns) -> Figure:
    frame, fig = frame_of(trials), Figure((12, 5), layout="constrained")
    by_attitude = frame.groupby(["pitch_deg", "roll_deg"])
    panels = [
        ("Caught (%)", 100 * by_attitude["success"].mean(), "Blues", 100, "{:.0f}"),
        ("Height lost (cm), median", by_attitude["drop_cm"].median(), "Oranges", 0, "{:.1f}"),
    ]
    for axes, (title, values, colours, top, form) in zip(fig.subplots(1, 2), panels, strict=True):
        grid = values.unstack()
        # The darkest colours are left out, so that black text stays legible.
        limits = {"vmin": 0, "vmax": 1.6 * max(top, values.max())}
        axes.imshow(grid, colours, aspect="auto", origin="lower", **limits)
        for (row, column), value in np.ndenumerate(grid):
            axes.text(column, row, form.format(value), ha="center", va="center", size="small")
        axes.set_xticks(range(grid.shape[1]), [f"{x:g}" for x in grid.columns])
        axes.set_yticks(range(grid.shape[0]), [f"{x:g}" for x in grid.index])
        axes.set(title=title, xlabel="Roll to the right (deg)", ylabel="Nose above level (deg)")
    return fig
