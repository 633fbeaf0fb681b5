"""How well does a policy take off? `python -m eval.takeoff`."""

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.protocols import takeoff
from fly.protocols.protocol import Columns, Protocol
from fly.runs.folder import Run
from fly.runs.trying import SkillTest, evaluate


class Settings(SkillTest):
    def protocol(self) -> Protocol:
        return takeoff.PROTOCOL


def figure(trials: Columns) -> Figure:
    fig = Figure((11, 3.6), layout="constrained")
    panels = [
        ("Lift-off time (ms)", trials["lift_off_ms"], takeoff.FAST_LIFT_OFF_MS),
        ("Lift-off speed (cm/s)", trials["speed_cm_s"], takeoff.FAST_SPEED_CM_S),
        ("Aim error at 100 ms (deg)", trials["aim_error_deg"], takeoff.MAX_AIM_ERROR_DEG),
    ]
    x, failed = trials["direction_deg"], ~trials["success"]
    for axes, (label, y, limit) in zip(fig.subplots(1, 3), panels, strict=True):
        dots = axes.scatter(x, y, c=trials["urgency"], s=8, vmin=0, vmax=1, cmap="viridis_r")
        axes.plot(x[failed], y[failed], "rx", label="failed")
        axes.axhline(limit, color="0.4", linestyle="--", label="limit when urgent")
        axes.set(xlabel="Commanded direction (deg to the left)", ylabel=label)
        axes.set(xticks=np.arange(-180, 181, 90), ylim=(0, 1.15 * axes.get_ylim()[1]))
    fig.axes[1].legend(loc="lower center")
    fig.colorbar(dots, label="Urgency")
    return fig


def main(settings: Settings, run: Run) -> None:
    evaluate(settings, run, figure)


COMMAND = Command(Settings, main, ["takeoff.png"])

if __name__ == "__main__":
    launch("eval.takeoff")
