"""The robot experiment: its settings, its table and its figure."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from matplotlib.figure import Figure

from fly.brain.discrete import Discrete
from fly.columns import Columns, Row
from fly.connectome import Connectome, select
from fly.errors import OneOf, Range
from fly.experiments.experiment import Experiment, wiring_of
from fly.experiments.robot.decoders import DecoderConfig, LobeDecoder, PoolDecoder
from fly.experiments.robot.servos import RobotConfig, Servos
from fly.experiments.robot.trial import RobotCondition, RobotTrial
from fly.experiments.robot.world import HALF_SIZE_M, SENSES, RobotSenses, Room
from fly.loop import Loop
from fly.motor import Decoder
from fly.runs import Levels, Mean, Run, groups, print_table
from fly.runs.settings import only_model
from fly.senses.channels import ANTENNA_ARMS

CONTROL = {
    "walking": "projection and descending neurons -> speed and turn (a rule), for a learned gait",
    "direct": "arbitrary pools of descending neurons -> each servo, with no balance or gait",
}
DECIMALS = {"bananas": 2, "forward_m_s": 3, "turn_rad_s": 2, "offset_rad": 2}
DECIMALS |= {"turned_deg": 0, "walked_m": 2}
NEVER_NEGATIVE = "bananas", "forward_m_s", "offset_rad", "walked_m"
MAX_PATHS = 4  # in a panel


@dataclass(frozen=True, kw_only=True)
class RobotExperiment(Experiment):
    files: ClassVar = ("paths.png",)
    measures: ClassVar = ("bananas",)
    own_arms: ClassVar = ANTENNA_ARMS
    native_chunk: ClassVar = 4  # Every neuron is stepped, even in a chunk's idle rows.
    neuron: Annotated[Discrete, only_model("discrete")]  # type: ignore[assignment]
    robot: RobotConfig
    room: Room
    decoder: DecoderConfig
    control: Annotated[str, OneOf(CONTROL)]
    gain_rad: Annotated[float, Range(0, 10)]
    scenes: Levels[str]

    def trial(self) -> RobotTrial:
        return RobotTrial(self.room)

    def conditions(self) -> list[RobotCondition]:
        return RobotCondition.grid(scene=self.scenes, arm=self.arms)

    def make_senses(self, connectome: Connectome) -> RobotSenses:
        return RobotSenses.of(connectome, {x: select(connectome, y) for x, y in SENSES.items()})

    def make_decoder(self, connectome: Connectome) -> Decoder:
        if self.control == "direct":
            return PoolDecoder.build(connectome, len(self.robot.pose), self.gain_rad)
        return LobeDecoder.build(connectome, self.decoder)

    def make_controller(self) -> Servos:
        return Servos.load(self.robot, HALF_SIZE_M, self.physics, self.control == "direct")

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return {
            "odour by bearing, light and walls -> sensory neurons (rules)": "engineered",
            **wiring_of(loop, "sensory -> projection and descending neurons"),
            "toy neurons in discrete time, each with the same total input": "engineered",
            CONTROL[self.control]: "engineered",
        }

    def check(self, run: Run) -> None:
        unused = ["robot.policy", "decoder"] if self.control == "direct" else ["gain_rad"]
        run.refuse_unused(unused, f"with control={self.control}")

    def report(self, run: Run, trials: Columns) -> Row:
        rows, lines = [], []
        for label, own in groups(trials, ["scene", "arm"]):
            means = {name: Mean.of(own[name].astype(float)) for name in DECIMALS}
            means |= {name: means[name].within(0) for name in NEVER_NEGATIVE}
            counts = {name: int(np.sum(own[name])) for name in ("fell", "diverged")}
            texts = [mean.text(DECIMALS[name]) for name, mean in means.items()]
            lines.append([*label.values(), *texts, *counts.values()])
            rows.append(label | {name: x._asdict() for name, x in means.items()} | counts)
        print_table([*rows[0]], lines)
        run.save_figure("paths", figure(trials))
        return {"conditions": rows}


def figure(trials: Columns) -> Figure:
    """The robot's paths in the first scene, with a panel for each arm."""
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
