"""How well does a policy take off? `python -m eval.takeoff`."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from configs.command import launch
from fly.body import make_body
from fly.motor import takeoff_trial as protocol
from fly.motor.policy import load_policy
from fly.motor.takeoff import LAYOUT, Takeoff
from fly.motor.takeoff_trial import TakeoffResult
from fly.runs import takeoffs
from fly.runs.console import progress
from fly.runs.folder import Run
from fly.runs.settings import PolicyPaths, RunSettings


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    flybody: str | None
    policy: PolicyPaths


def main(settings: Settings, run: Run) -> None:
    body = make_body(settings.backend, settings.flybody)
    policy = load_policy(LAYOUT, body.rig, settings.policy.takeoff)
    run.start(takeoffs.EVIDENCE, rig=body.rig.digest(), takeoff_policy=policy.digest())
    test = takeoffs.TakeoffTest(Takeoff(body), settings, stream_name="takeoff")
    with progress("takeoffs", settings.trials, "flies") as done:
        results = test.run(policy, done)
    run.save_figure("takeoff", figure(results))
    scores = takeoffs.report(run, results)
    run.finish({"body": "rig" if settings.flybody is None else "flybody", **scores})


def figure(results: TakeoffResult) -> Figure:
    fig = Figure((11, 3.6), layout="constrained")
    panels = [
        ("Lift-off time (ms)", results.lift_off_ms, protocol.FAST_LIFT_OFF_MS),
        ("Lift-off speed (cm/s)", results.speed_cm_s, protocol.FAST_SPEED_CM_S),
        ("Aim error at 100 ms (deg)", results.aim_error_deg, protocol.MAX_AIM_ERROR_DEG),
    ]
    x, failed = results.direction_deg, ~results.success
    for axes, (label, y, limit) in zip(fig.subplots(1, 3), panels, strict=True):
        dots = axes.scatter(x, y, c=results.urgency, s=8, vmin=0, vmax=1, cmap="viridis_r")
        axes.plot(x[failed], y[failed], "rx", label="failed")
        axes.axhline(limit, color="0.4", linestyle="--", label="limit when urgent")
        axes.set(xlabel="Commanded direction (deg to the left)", ylabel=label)
        axes.set(xticks=np.arange(-180, 181, 90), ylim=(0, 1.15 * axes.get_ylim()[1]))
    fig.axes[1].legend(loc="lower center")
    fig.colorbar(dots, label="Urgency")
    return fig


if __name__ == "__main__":
    launch("eval.takeoff", Settings, main)
