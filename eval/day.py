"""Minutes in the lives of flies that walk, fly, eat and flee. `python -m eval.day`."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from configs.command import Command, launch
from fly import clock, pulse
from fly.connectome import Connectome
from fly.controls import TAPE_TICKS, TAPED
from fly.errors import InputError, require_range
from fly.loop import Loop
from fly.motor.escape import Escape, EscapeConfig
from fly.motor.forager import Forager
from fly.motor.pilot import Pilot
from fly.motor.saccade import Saccade, SaccadeConfig
from fly.protocols.day import BEAT_TICKS, BEHAVIOURS, EVENTS, Condition, Day
from fly.protocols.protocol import Columns
from fly.protocols.tabletop import Setting
from fly.runs import day_figures
from fly.runs.console import print_table, progress
from fly.runs.experiment import finish_sweep, run_sweep
from fly.runs.folder import Run
from fly.runs.living import Living
from fly.runs.statistics import Mean, Proportion, groups
from fly.senses.surroundings import Surroundings
from fly.world.errands import Errands
from fly.world.threats import Threats
from fly.world.volume import MAX_UL

MAX_DURATION_S, MAX_TRACED_S = 6 * 3600, 60
MEANS = (
    *EVENTS,
    *("swats", "hits", "sweet_visits", "bitter_visits"),
    *(f"{name}_percent" for name in (*BEHAVIOURS, "off_table")),
    *("sweet_ul", "bitter_ul", "most_load"),
)


@dataclass(frozen=True, kw_only=True)
class Settings(Living):
    measures: ClassVar = "flights", "meals"
    native_chunk: ClassVar = 8
    duration_s: float
    errands: Errands
    swatter: Threats
    escape: EscapeConfig
    saccade: SaccadeConfig

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("duration_s", self.duration_s, 0.01, MAX_DURATION_S)
        if self.table.volume_ul + self.physiology.most_eaten_ul(self.duration_s) > MAX_UL:
            raise InputError(f"A fly could be served over {MAX_UL} uL in duration_s, the limit.")
        if {*TAPED} & {*self.arms}:
            most_s = int(TAPE_TICKS * clock.TICK_S)
            require_range(f"With {' or '.join(TAPED)}, duration_s", self.duration_s, 0, most_s)

    def check_rows(self, name: str, wanted: Sequence[int]) -> None:
        super().check_rows(name, wanted)
        if wanted:
            require_range("For a trace or a video, duration_s", self.duration_s, 0, MAX_TRACED_S)

    def trial(self) -> Day:
        setting = Setting(self.table, self.physiology, self.errands, self.swatter)
        return Day(setting, self.duration_s)

    def conditions(self) -> list[Condition]:
        self.require_distinct("arms")
        return [Condition(arm) for arm in self.arms]

    def loop_parts(self, connectome: Connectome) -> tuple[Surroundings, Forager, Pilot]:
        reflexes = Escape.build(connectome, self.escape), Saccade.build(connectome, self.saccade)
        pumps = self.physiology.swallowing == "neurons"
        forager = Forager.build(connectome, self.forager, reflexes, pumps=pumps)
        return Surroundings.build(connectome, self.senses, self.eye), forager, self.mover()

    def link_labels(self, loop: Loop) -> dict[str, str]:
        return self.labels(
            loop,
            ["told"],
            "a far goal -> DNg02, whose rate keeps the fly in the air (a rule)",
            "escape and saccade neurons -> whether, when and which way (thresholds)",
            f"proboscis motor neurons -> extension; swallowing: {self.physiology.swallowing}",
            "hunger, boredom, digestion and the choice of a goal (rules)",
        )

    @contextlib.contextmanager
    def progress_bar(self, label: str) -> Iterator[Callable[[int], None]]:
        """By the second, since a chunk takes minutes."""
        beats = clock.ticks_covering(self.duration_s) // BEAT_TICKS
        total = self.trials * sum(1 + (arm in TAPED) for arm in self.arms) * beats
        with progress(label, total, "fly-s") as done, pulse.listening(done):
            yield lambda _: done(0)


def summarise(trials: Columns) -> dict[str, dict[str, Any]]:
    """By arm: the shares of flies, then the means over them."""
    found = {}
    for label, own in groups(trials, ["arm"]):
        shares = {
            "ate": own["meals"] > 0,
            "flew_after_a_meal": own["flights_after_meal"] > 0,
            "down_under_5_percent": own["down_percent"] < 5,
            "diverged": own["diverged"],
        }
        means = {
            name: Mean.of(own[name].astype(float)).within(0, 100 if "percent" in name else math.inf)
            for name in MEANS
        }
        means["sweet_less_bitter_ul"] = Mean.of(own["sweet_ul"].astype(float) - own["bitter_ul"])
        found[label["arm"]] = {name: Proportion.of(x) for name, x in shares.items()} | means
    return found


def main(settings: Settings, run: Run) -> None:
    if settings.swatter.every_s is None:
        run.refuse_unused(["swatter.speed_cm_s"], "without swatter.every_s")
    trials = run_sweep(settings, run)
    by_arm = summarise(trials)
    print_table(
        ["for each fly (95 % interval)", *by_arm],
        [
            [name, *(_text(name, own[name]) for own in by_arm.values())]
            for name in by_arm[settings.arms[0]]
        ],
    )
    run.save_figure("ethogram", day_figures.ethogram(trials, settings.duration_s))
    run.save_figure("paths", day_figures.paths(trials, settings.table))
    day = {arm: {name: x._asdict() for name, x in own.items()} for arm, own in by_arm.items()}
    lived_s = float(trials["duration_ms"].sum(dtype=float)) / 1000
    finish_sweep(settings, run, trials, {"fly_seconds": round(lived_s, 1), "day": day})


def _text(name: str, result: Mean | Proportion) -> str:
    fine = isinstance(result, Mean) and name.endswith(("_ul", "load"))
    return result.text(3) if fine else str(result)  # type: ignore[union-attr]


COMMAND = Command(Settings, main, ["ethogram.png", "paths.png"])

if __name__ == "__main__":
    launch("eval.day")
