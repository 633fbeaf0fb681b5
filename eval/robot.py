"""A connectome steers a robot to bananas, or works its servos. `python -m eval.robot`."""

import itertools
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.brain.discrete import Discrete
from fly.connectome import Connectome
from fly.errors import require_choice, require_range
from fly.loop import Loop
from fly.motor.decoder import DecoderConfig, LobeDecoder, PoolDecoder
from fly.motor.servos import RobotConfig, Servos
from fly.protocols.protocol import Columns
from fly.protocols.robot import HALF_SIZE_M, Condition, Room, robot_senses
from fly.protocols.tabletop import NOSE_ARMS
from fly.runs.console import print_table
from fly.runs.experiment import Study, finish_sweep, run_sweep, wiring_of
from fly.runs.folder import Run
from fly.runs.settings import ListOf, only_model
from fly.runs.statistics import Mean, groups

CONTROL = {
    "walking": "projection and descending neurons -> speed and turn (a rule), for a learned gait",
    "direct": "arbitrary pools of descending neurons -> each servo, with no balance or gait",
}
PLACES = {
    "bananas": 2,
    "forward_m_s": 3,
    "turn_rad_s": 2,
    "offset_rad": 2,
    "turned_deg": 0,
    "walked_m": 2,
}
NEVER_NEGATIVE = "bananas", "forward_m_s", "offset_rad", "walked_m"
MAX_PATHS = 4  # in a panel


@dataclass(frozen=True, kw_only=True)
class Settings(Study):
    measures: ClassVar = ("bananas",)
    own_arms: ClassVar = NOSE_ARMS
    native_chunk: ClassVar = 4  # every neuron is stepped, even in a chunk's idle rows
    neuron: Annotated[Discrete, only_model("discrete")]  # type: ignore[assignment]
    robot: RobotConfig
    room: Room
    decoder: DecoderConfig
    control: str
    gain_rad: float
    arms: ListOf[str]
    scenes: ListOf[str]

    def trial(self) -> Room:
        return self.room

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms", "scenes")
        return [Condition(arm, scene) for scene, arm in itertools.product(self.scenes, self.arms)]

    def loop_parts(self, connectome: Connectome) -> tuple[Any, Any, Servos]:
        require_choice("control", self.control, CONTROL)
        require_range("gain_rad", self.gain_rad, 0, 10)
        servos = Servos.load(self.robot, HALF_SIZE_M, self.physics, self.control == "direct")
        if self.control == "direct":
            pools = PoolDecoder.build(connectome, len(self.robot.pose), self.gain_rad)
            return robot_senses(connectome), pools, servos
        return robot_senses(connectome), LobeDecoder.build(connectome, self.decoder), servos

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return {
            "odour by bearing, light and walls -> sensory neurons (rules)": "engineered",
            **wiring_of(loop, "sensory -> projection and descending neurons"),
            "toy neurons in discrete time, each with the same total input": "engineered",
            CONTROL[self.control]: "engineered",
        }


def figure(trials: Columns) -> Figure:
    """Of the first scene."""
    own = {name: x[trials["scene"] == trials["scene"][0]] for name, x in trials.items()}
    arms = [*groups(own, ["arm"])]
    fig = Figure((max(3 * len(arms), 7), 3.8), layout="constrained")
    for axes, (label, rows) in zip(fig.subplots(1, len(arms), squeeze=False)[0], arms, strict=True):
        for row in range(min(len(rows["trial"]), MAX_PATHS)):
            axes.plot(rows["path_x_m"][row], rows["path_y_m"][row], f"C{row}", lw=1)
            axes.plot(rows["banana_x_m"][row], rows["banana_y_m"][row], f"C{row}*")
        title = f"{label['arm']}: {rows['bananas'].mean():.2f} bananas (*)"
        limits = -HALF_SIZE_M, HALF_SIZE_M
        axes.set(title=title, xlabel="m", xlim=limits, ylim=limits, aspect="equal")
    return fig


def main(settings: Settings, run: Run) -> None:
    unused = ["robot.policy", "decoder"] if settings.control == "direct" else ["gain_rad"]
    run.refuse_unused(unused, f"with control={settings.control}")
    trials, rows, lines = run_sweep(settings, run), [], []
    for label, own in groups(trials, ["scene", "arm"]):
        means = {name: Mean.of(own[name].astype(float)) for name in PLACES}
        means |= {name: means[name].within(0) for name in NEVER_NEGATIVE}
        counts = {name: int(np.sum(own[name])) for name in ("fell", "diverged")}
        lines.append(
            [*label.values(), *(x.text(PLACES[k]) for k, x in means.items()), *counts.values()]
        )
        rows.append(label | {name: x._asdict() for name, x in means.items()} | counts)
    print_table([*rows[0]], lines)
    run.save_figure("paths", figure(trials))
    finish_sweep(settings, run, trials, {"conditions": rows})


COMMAND = Command(Settings, main, ["paths.png"])

if __name__ == "__main__":
    launch("eval.robot")
