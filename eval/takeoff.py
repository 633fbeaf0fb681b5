"""How well does a policy take off? `python -m eval.takeoff`."""

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.columns import Columns
from fly.experiments.skill_evaluation import SkillTest
from fly.motor.skills import takeoff_protocol as limits
from fly.motor.skills.protocol import SkillProtocol


class Settings(SkillTest):
    files = ("takeoff.png",)

    def protocol(self) -> SkillProtocol:
        return limits.PROTOCOL

    def figure(self, trials: Columns) -> Figure:
        fig = Figure((11, 3.6), layout="constrained")
        panels = [
            ("Lift-off time (ms)", trials["lift_off_ms"], limits.FAST_LIFT_OFF_MS),
            ("Lift-off speed (cm/s)", trials["speed_cm_s"], limits.FAST_SPEED_CM_S),
            ("Aim error at 100 ms (deg)", trials["aim_error_deg"], limits.MAX_AIM_ERROR_DEG),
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


COMMAND = Command.of(Settings)

if __name__ == "__main__":
    launch("eval.takeoff")
