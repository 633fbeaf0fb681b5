"""What the commands with a fly on a table share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from fly.errors import require_range
from fly.loop import Loop
from fly.motor.forager import ForagerConfig
from fly.motor.pilot import Pilot
from fly.protocols.tabletop import NOSE_ARMS
from fly.runs import trying
from fly.runs.experiment import LoopSettings, Study, wiring_of
from fly.runs.settings import ListOf
from fly.senses.surroundings import SenseConfig
from fly.world.gut import Physiology
from fly.world.table import Table

GUIDANCE = {
    "told": "told: the goal's true bearing -> DNa02, whose rates turn the body (a rule, not smell)",
    "smell": "smell: left and right projection neurons -> the turn (a rule; no descending neuron)",
    "raw": "raw: DNa02, with no input of its own -> the turn (a rule)",
}


@dataclass(frozen=True, kw_only=True)
class Living(LoopSettings, Study):
    own_arms: ClassVar = NOSE_ARMS
    arms: ListOf[str]
    table: Table
    physiology: Physiology
    senses: SenseConfig
    forager: ForagerConfig
    spare_rest: bool
    wake_load: float = 1.0  # as in runs that were stored without it: no load wakes a fly

    def mover(self) -> Pilot:
        require_range("wake_load", self.wake_load, 0, 1)
        return self.pilot().sparing(self.wake_load) if self.spare_rest else self.pilot()

    def labels(self, loop: Loop, guides: Sequence[str], *rules: str) -> dict[str, str]:
        senses = ", ".join(loop.senses.on) or "no sense"
        before = [f"{senses} -> sensory neurons (rules)", "a goal -> P9 (a rule)"]
        if "odour" in loop.senses.on and self.senses.odour_contrast != 1:
            before.append(f"the antennae's difference in odour, x {self.senses.odour_contrast:g}")
        after = ["oDN1 -> walk or stand (a threshold)", *(GUIDANCE[x] for x in guides), *rules]
        return {
            **dict.fromkeys(before, "engineered"),
            **wiring_of(loop, "sensory neurons and P9 -> the neurons that are read"),
            **dict.fromkeys(after, "engineered"),
            **trying.EVIDENCE,
        }
