"""Foraging: a hungry fly walks from a random start until its mouth touches food."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.errors import require_choice
from fly.loop import FlyState, Loop
from fly.motor.forager import GUIDES, Guide
from fly.motor.intent import Intent
from fly.motor.starts import standing
from fly.protocols.samples import Samples
from fly.protocols.tabletop import Access, Setting, Tabletop

PATH_SAMPLES = 80


@dataclass(frozen=True)
class Condition:
    arm: str
    steering: str

    def __post_init__(self) -> None:
        require_choice("A steering", self.steering, GUIDES)

    def stimulus(self) -> str:
        return f"forage {self.steering}"

    def plan(self) -> tuple[Access, Guide]:
        guide = Guide(source=np.int32(GUIDES.index(self.steering)))
        return Access.of(self.arm, self.steering == "told"), guide


@dataclass(frozen=True)
class Forage:
    """A trial. The fly starts at a random distance from the first food, facing any way."""

    setting: Setting
    start_cm: tuple[float, float] = (3, 6)
    limit_s: float = 10.0

    def __call__(
        self, loop: Loop, plan: tuple[Access, Guide], key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        (access, guide), table, ticks = plan, self.setting.table, clock.ticks_covering(self.limit_s)
        start_key, place_key, world_key, fly_key = jax.random.split(key, 4)
        share, turns = jax.random.uniform(place_key, (2,))
        distance_cm = jnp.interp(share, jnp.arange(2), jnp.float32(self.start_cm))
        away = jnp.array([jnp.cos(2 * jnp.pi * turns), jnp.sin(2 * jnp.pi * turns)])
        place_cm = jnp.float32(table.foods_cm[0]) + distance_cm * away
        start = standing(loop.pilot.motor, start_key, active=active)
        start = loop.pilot.init(start.replace(body=start.body.moved_to(place_cm)))

        def watch(
            path: Samples, before: FlyState, after: FlyState, motion: Motion
        ) -> tuple[Samples, Array]:
            body = after.body
            ended = after.world.touched.any() | body.diverged | ~table.holds(body.position_cm)
            return path.note(before.tick, [body.position_cm[:2]]), ended | (after.tick >= ticks)

        world = Tabletop(self.setting, loop.senses, access, world_key)
        path = Samples.blank(["path_x_cm", "path_y_cm"], ticks, PATH_SAMPLES)
        fly, path = loop.live(world, start, Intent(), path, watch, fly_key, active, guide)
        reached = fly.world.touched.any()
        return fly, {
            "reached": reached,
            "time_s": jnp.where(reached, fly.time_s, jnp.nan),
            "start_cm": distance_cm,
            "end_cm": fly.world.foods.distances_cm(fly.body.position_cm).min(),
            "left_table": ~table.holds(fly.body.position_cm),
            "diverged": fly.body.diverged,
            **path.columns(),
        }
