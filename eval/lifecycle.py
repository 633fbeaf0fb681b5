"""Can one fly walk, fly, land and go again? `python -m eval.lifecycle`."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.errors import require_range
from fly.protocols import lifecycle
from fly.protocols.protocol import Columns, Protocol
from fly.runs.folder import Run
from fly.runs.trying import SkillTest, evaluate


@dataclass(frozen=True, kw_only=True)
class Settings(SkillTest):
    knockdown: bool
    load: float | None = None

    def protocol(self) -> Protocol:
        require_range("load", self.load or 0, -0.5, 10)
        return lifecycle.protocol(self.knockdown, self.load)


def figure(trials: Columns) -> Figure:
    fig = Figure((7, 3.8), layout="constrained")
    axes = fig.subplots()
    names = [stage.replace("_", " ") for stage in lifecycle.STAGES]
    axes.bar_label(axes.barh(names, [trials[stage].sum() for stage in lifecycle.STAGES]), padding=3)
    axes.set(xlabel=f"Flies, of {len(trials['success']):,}", xlim=(0, 1.1 * len(trials["success"])))
    axes.invert_yaxis()
    return fig


def main(settings: Settings, run: Run) -> None:
    evaluate(settings, run, figure)


COMMAND = Command(Settings, main, ["lifecycle.png"])

if __name__ == "__main__":
    launch("eval.lifecycle")
