"""How well does a fallen fly get up? `python -m eval.righting`."""

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.protocols import righting
from fly.protocols.protocol import Columns, Protocol
from fly.runs.folder import Run
from fly.runs.trying import SkillTest, evaluate


class Settings(SkillTest):
    def protocol(self) -> Protocol:
        return righting.PROTOCOL


def figure(trials: Columns) -> Figure:
    fig = Figure((7, 3.8), layout="constrained")
    axes = fig.subplots()
    on_side = trials["was_down"] & ~trials["on_back"]
    time_ms = np.arange(1001)
    for name, chosen in [("back", trials["on_back"]), ("side", on_side)]:
        if chosen.any():
            up = np.searchsorted(np.sort(trials["time_ms"][chosen]), time_ms, side="right")
            axes.plot(time_ms, 100 * up / chosen.sum(), label=f"from the {name}: {chosen.sum()}")
            axes.legend(loc="lower right")
    axes.set(xlabel="Time (ms)", ylabel="Standing (%)", ylim=(-2, 102))
    return fig


def main(settings: Settings, run: Run) -> None:
    evaluate(settings, run, figure)


COMMAND = Command(Settings, main, ["righting.png"])

if __name__ == "__main__":
    launch("eval.righting")
