"""The scene in which a person watches flies avoid the chamber's walls, and counts collisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from fly.base.columns import Row
from fly.experiments.chamber.experiment import ChamberExperiment
from fly.experiments.chamber.trial import ChamberTrial
from fly.live.actions import Action, Tune
from fly.live.frames import Layout
from fly.live.scenes.flight import Steer
from fly.live.scenes.scene import Life, LiveScene
from fly.live.settings import LiveSettings
from fly.loop import FlyState, Loop, Start


@dataclass(frozen=True, kw_only=True)
class ChamberSettings(ChamberExperiment, LiveSettings):
    bulk_only: ClassVar = ("random_per_s",)


@dataclass(frozen=True)
class Release(Action):
    """Count the flies' collisions from now on, for `duration_s`."""

    name: ClassVar = "release"
    begins_trial: ClassVar = True

    def __str__(self) -> str:
        return "free flight"


class ChamberScene(LiveScene):
    command: ClassVar = "eval.chamber"
    examples: ClassVar = Release(), Steer()
    timing: ClassVar = "collisions", "collisions"
    trial: ChamberTrial

    def __init__(self, settings: ChamberExperiment) -> None:
        super().__init__(settings)
        self.trial, chamber = settings.trial(), settings.chamber
        self.layout = Layout(
            cell=2.0,
            far=4.2 * max(chamber.half_size_cm),
            enlarged=max(*chamber.half_size_cm, 2.5) / 2.5,
            camera="wide",
            floor=chamber.half_size_cm,
            wall_height=chamber.ceiling_cm,
            solids=chamber.solids,
            hint="Count collisions. Then silence role:looming, in the tab Neurons.",
        )

    def start(self, loop: Loop, parameters: Any, key: PRNGKeyArray, active: Array) -> Start:
        return self.trial.start(loop, jnp.array(False), key, active)

    def act(self, kind: type[Action], plan: Any, loop: Loop, life: Life) -> Life:
        fly = life.fly
        if kind is Release:
            return life.in_world(loop, fly.world, self.trial.blank())
        intent = fly.intent.replace(heading_rad=fly.intent.heading_rad + plan[0])
        return life._replace(fly=fly.replace(intent=intent))

    def state(self, record: Any, fly: FlyState) -> dict[str, Array]:
        return super().state(record, fly) | {"has just collided": ~record[0].clear}

    def status(self, record: Any, fly: FlyState) -> dict[str, Array]:
        counts = {"collisions": record[0].collisions.sum(), "saccades": record[0].saccades[0].sum()}
        return counts | {"height, cm": fly.body.height_cm}

    def scores(self, row: Row) -> dict[str, bool]:
        return {"collided": row["collisions"] > 0}

    def stimulus(self, row: Row) -> str:
        return f"{self.settings.duration_s:g} s"

    def in_words(self, row: Row) -> str:
        counts = f"{row['collisions']} collisions and {row['saccades']} saccades"
        return f"Last count: {counts}, with {row['airborne_percent']:.0f} % of the time in the air."

    def in_bulk(
        self, trials: Sequence[Release], actions: Sequence[Action], tuning: Tune | None
    ) -> list[dict[str, Any]]:
        return [{"arms": ["intact"]}]
