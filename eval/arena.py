"""A circuit of rate populations flies a point past a sphere. `python -m eval.arena`."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from matplotlib.figure import Figure

from configs.command import Command, launch
from fly.brain.rate import Rate
from fly.connectome import Connectome, select
from fly.connectome.circuit import cut_circuit
from fly.errors import require_range
from fly.loop import Loop
from fly.motor.adapter import Adapter, Motors, PointMover
from fly.protocols.arena import Condition, Pass
from fly.protocols.protocol import Columns
from fly.runs.console import print_rows, say
from fly.runs.experiment import Study, finish_sweep, run_sweep, wiring_of
from fly.runs.folder import Run
from fly.runs.settings import ListOf, only_model
from fly.senses.channels import Channels
from fly.senses.expansion import SELECTORS, arena_eye
from fly.world.arena import STEP_S, Target

SHOWN = "arm", "target", "lift_gain", "jumps", "takeoff_ms", "height", "yaw_deg", "clearance"


@dataclass(frozen=True, kw_only=True)
class Settings(Study):
    measures: ClassVar = ("took_off",)
    own_arms: ClassVar = ("no_input",)
    neuron: Annotated[Rate, only_model("rate")]  # type: ignore[assignment]
    arms: ListOf[str]
    targets: ListOf[str]
    other_lift_gains: ListOf[float]
    duration_s: float
    strongest: int
    motors: Motors

    def trial(self) -> Pass:
        require_range("duration_s", self.duration_s, STEP_S, 600)
        return Pass(self.duration_s)

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms", "targets")
        rows = [(arm, 1.0) for arm in self.arms] + [("intact", x) for x in self.other_lift_gains]
        grid = itertools.product(dict.fromkeys(rows), self.targets)
        return [Condition(arm, target, gain) for (arm, gain), target in grid]

    def is_random(self) -> bool:
        return "time_shuffled" in self.arms or self.controls.rewirings > 1

    def load_graph(self) -> Connectome:
        whole, outputs = self.connectome.load(), [*self.motors.selectors().values()]
        whole = dataclasses.replace(whole, roles={**whole.roles, "motors": outputs})
        return cut_circuit(whole, [*SELECTORS.values()], outputs, self.strongest)

    def loop_parts(self, connectome: Connectome) -> tuple[Channels, Adapter, PointMover]:
        mover = PointMover(self.brain_kernel, None)
        return arena_eye(connectome), Adapter.build(connectome, self.motors), mover

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return {
            "the sphere's expansion -> LC4 and LPLC2 (a rule)": "engineered",
            **wiring_of(loop, "visual -> motor populations"),
            "pooling by type and side, and cutting the circuit out": "engineered",
            "populations -> the jump, power and yaw of a point (rules)": "engineered",
        }


def figure(trials: Columns) -> Figure:
    targets, first = dict.fromkeys(trials["target"].tolist()), trials["trial"] == 0
    fig = Figure((max(3 * len(targets), 7), 6.2), layout="constrained")
    panels = fig.subplots(2, len(targets), sharex="row", sharey="row", squeeze=False)
    time_s = STEP_S * (1 + np.arange(trials["path_z"].shape[1]))
    for (above, height), name in zip(panels.T, targets, strict=True):
        x, y, _ = np.transpose([Target.named(name).position(x) for x in (0, len(time_s))])  # type: ignore[arg-type]
        above.plot(x, y, "o:", color="0.5", markevery=[0])
        for row in np.flatnonzero(first & (trials["target"] == name)):
            label = f"{trials['arm'][row]}, lift x {trials['lift_gain'][row]:g}"
            above.plot(trials["path_x"][row], trials["path_y"][row], label=label)
            height.plot(time_s, trials["path_z"][row])
        above.set(title=f"{name} target (dotted)", xlabel="x")
        above.set_aspect("equal")
        above.update_datalim([(0, -8), (0, 8)])
        height.set_xlabel("Time (s)")
    panels[0, 0].set_ylabel("y")
    panels[1, 0].set_ylabel("Height")
    fig.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return fig


def main(settings: Settings, run: Run) -> None:
    trials, circuit = run_sweep(settings, run), settings.loaded_graph
    cells = circuit.annotation("cells").astype(int)
    table = {name: circuit.annotation(name) for name in ("type", "side")}
    is_motor = np.isin(np.arange(circuit.size), select(circuit, "role:motors"))
    run.save_table(
        "populations", {**table, "cells": cells, "sign": circuit.signs, "motor": is_motor}
    )
    sizes = circuit.counts() | {"neurons": int(cells.sum()), "populations": circuit.size}
    say("The circuit has " + ", ".join(f"{count:,} {name}" for name, count in sizes.items()) + ".")
    rows = print_rows(trials, SHOWN, trials["trial"] == 0)
    run.save_figure("arena", figure(trials))
    finish_sweep(settings, run, trials, {"circuit": sizes, "conditions": rows})


COMMAND = Command(Settings, main, ["populations.parquet", "arena.png"])

if __name__ == "__main__":
    launch("eval.arena")
