"""How well does a policy walk? `python -m eval.walking`."""

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.protocols import walking
from fly.protocols.protocol import Columns, Protocol
from fly.runs.folder import Run
from fly.runs.trying import SkillTest, evaluate


class Settings(SkillTest):
    def protocol(self) -> Protocol:
        return walking.protocol()


def figure(trials: Columns) -> Figure:
    fig = Figure((9, 3.6), layout="constrained")
    panels = [
        ("speed", "cm_s", "cm/s", walking.LEAST_SPEED_CM_S),
        ("turn", "rad_s", "rad/s", walking.LEAST_TURN_RAD_S),
    ]
    for axes, (name, suffix, unit, least) in zip(fig.subplots(1, 2), panels, strict=True):
        wanted = trials[f"wanted_{name}s_{suffix}"].ravel()
        axes.plot(wanted, trials[f"{name}_errors_{suffix}"].ravel(), ".", markersize=2, alpha=0.4)
        x = np.linspace(wanted.min(), wanted.max(), 200)
        axes.plot(x, walking.TOLERANCE * np.maximum(np.abs(x), least), "--", c="0.4", label="limit")
        axes.set(xlabel=f"Commanded {name} ({unit})", ylabel=f"Error ({unit})")
        axes.legend()
    return fig


def main(settings: Settings, run: Run) -> None:
    evaluate(settings, run, figure)


COMMAND = Command(Settings, main, ["walking.png"])

if __name__ == "__main__":
    launch("eval.walking")
