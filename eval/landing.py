"""How well does a policy land? `python -m eval.landing`."""

from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.protocols import landing
from fly.protocols.protocol import Columns, Protocol
from fly.runs.folder import Run
from fly.runs.trying import SkillTest, evaluate


class Settings(SkillTest):
    def protocol(self) -> Protocol:
        return landing.PROTOCOL


def figure(trials: Columns) -> Figure:
    fig = Figure((9, 3.6), layout="constrained")
    speed, time = fig.subplots(1, 2)
    failed = ~trials["success"]
    for axes, x, y in [
        (speed, trials["wanted_touchdown_cm_s"], trials["touchdown_cm_s"]),
        (time, trials["height_cm"], trials["descent_s"]),
    ]:
        dots = axes.scatter(x, y, c=trials["cruise_cm_s"], s=8)
        axes.plot(x[failed], y[failed], "rx", label="failed")
    speed.axhline(landing.MAX_TOUCHDOWN_CM_S, color="0.4", linestyle="--", label="limit")
    speed.set(xlabel="Commanded touchdown (cm/s)", ylabel="Touchdown (cm/s)", ylim=(0, None))
    speed.legend(loc="lower right")
    time.set(xlabel="Cruise height (cm)", ylabel="Time to touch down (s)", ylim=(0, None))
    fig.colorbar(dots, label="Cruise speed (cm/s)")
    return fig


def main(settings: Settings, run: Run) -> None:
    evaluate(settings, run, figure)


COMMAND = Command(Settings, main, ["landing.png"])

if __name__ == "__main__":
    launch("eval.landing")
