"""A day: one fly lives on a table for minutes. Nothing is reset, in its body or its brain."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.loop import FlyState, Loop
from fly.motor.intent import Intent
from fly.motor.pilot import FLIGHT, LANDING, RIGHTING, TAKEOFF, WALKING
from fly.motor.starts import standing
from fly.protocols.samples import Samples
from fly.protocols.tabletop import Access, Scene, Setting, Tabletop
from fly.world.gut import energy_of
from fly.world.table import Table
from fly.world.volume import Volume, microlitres, units

BEHAVIOURS = "down", "flying", "feeding", "walking", "resting"  # the first that applies
EVENTS = "flights", "flights_after_meal", "meals", "escapes", "saccades", "falls", "rightings"
SERIES = "behaviour", "path_x_cm", "path_y_cm", "hunger", "energy", "load", "fatigue"
SAMPLES = 1500
MEAL_UL, MEAL_PAUSE_S = 0.02, 2.0  # a meal is at least so much, with no longer pause
BEAT_TICKS = 217


@dataclass(frozen=True)
class Condition:
    arm: str

    def stimulus(self) -> str:
        return "day"

    def plan(self) -> Access:
        return Access.of(self.arm)


class Diary(struct.PyTreeNode):
    events: Int[Array, " event"]
    ticks: Int[Array, " behaviour"]
    ticks_astray: Int[Array, ""]
    bout: Volume  # eaten since the last long pause
    pause_ticks: Int[Array, ""]
    visits: Int[Array, " food"]
    tasted: Bool[Array, " food"]  # in this spell of appetite
    most_load: Float[Array, ""]
    series: Samples

    @classmethod
    def blank(cls, foods: int, ticks: int) -> "Diary":
        none, series = jnp.int32(0), Samples.blank(SERIES, ticks, SAMPLES)
        events, spans, visits = (jnp.zeros(n, int) for n in (len(EVENTS), len(BEHAVIOURS), foods))
        return cls(events, spans, none, none, none, visits, visits > 0, jnp.float32(0), series)

    def after(self, before: FlyState, now: FlyState, table: Table) -> "Diary":
        scene: Scene = now.world
        was, skill, gut, taken = before.pilot.skill, now.pilot.skill, scene.gut, scene.taken.sum()
        pause_ticks = (taken == 0) * (self.pause_ticks + 1)
        bout = (pause_ticks * clock.TICK_S < MEAL_PAUSE_S) * (self.bout + taken)
        flight, flees = (was == TAKEOFF) & (skill == FLIGHT), now.moves > before.moves
        events = [
            flight,
            flight & (self.events[EVENTS.index("meals")] > 0),
            (self.bout < units(MEAL_UL)) & (bout >= units(MEAL_UL)),
            flees & ~before.intent.airborne,
            flees & before.intent.airborne,
            (was != RIGHTING) & (skill == RIGHTING),
            (was == RIGHTING) & (skill == WALKING),
        ]
        aloft = (skill == TAKEOFF) | (skill == FLIGHT) | (skill == LANDING)
        doing = [skill == RIGHTING, aloft, taken > 0, now.intent.speed_cm_s > 0, True]
        behaviour, tasting = jnp.argmax(jnp.array(doing)), scene.touched & gut.appetite
        inside = gut.hunger, gut.energy, now.body.load, gut.fatigue
        return Diary(
            events=self.events + jnp.array(events),
            ticks=self.ticks.at[behaviour].add(1),
            ticks_astray=self.ticks_astray + ~table.holds(now.body.position_cm),
            bout=bout,
            pause_ticks=pause_ticks,
            visits=self.visits + (tasting & ~self.tasted),
            tasted=(self.tasted | tasting) & gut.appetite,
            most_load=jnp.maximum(self.most_load, now.body.load),
            series=self.series.note(before.tick, [behaviour, now.body.position_cm[:2], *inside]),
        )


@dataclass(frozen=True)
class Day:
    """A trial. The fly starts at a random place. It ends early only if its body diverges."""

    setting: Setting
    duration_s: float = 300.0

    def __call__(
        self, loop: Loop, access: Access, key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        table, ticks = self.setting.table, clock.ticks_covering(self.duration_s)
        start_key, place_key, world_key, fly_key = jax.random.split(key, 4)
        start = standing(loop.pilot.motor, start_key, active=active)
        body = start.body.moved_to(table.random_place(place_key))

        def watch(diary: Diary, before: FlyState, after: FlyState, _: Array) -> tuple[Diary, Array]:
            return diary.after(before, after, table), (after.tick >= ticks) | after.body.diverged

        world = Tabletop(self.setting, loop.senses, access, world_key)
        first = loop.pilot.init(start.replace(body=body)), Intent()
        blank = Diary.blank(len(table.tastes), ticks)
        fly, diary = loop.live(world, *first, blank, watch, fly_key, active, beat_every=BEAT_TICKS)
        return fly, _row(fly, diary)


def _row(fly: FlyState, diary: Diary) -> dict[str, Array]:
    foods, gut, threat = fly.world.foods, fly.world.gut, fly.world.threat
    eaten, bitter = foods.supplied - foods.left, foods.bitter
    volumes = {
        "sweet": (eaten * ~bitter).sum(),
        "bitter": (eaten * bitter).sum(),
        **{name: getattr(gut, name) for name in ("ingested", "crop", "gut", "absorbed")},
    }
    shares = 100 * diary.ticks / fly.tick
    return {
        **dict(zip(EVENTS, diary.events, strict=True)),
        "swats": threat.swats,
        "hits": threat.hits,
        "diverged": fly.body.diverged,
        **{f"{name}_percent": x for name, x in zip(BEHAVIOURS, shares, strict=True)},
        "off_table_percent": 100 * diary.ticks_astray / fly.tick,
        "sweet_visits": (diary.visits * ~bitter).sum(),
        "bitter_visits": (diary.visits * bitter).sum(),
        **{f"{name}_ul": microlitres(x) for name, x in volumes.items()},
        "energy_spent": energy_of(gut.spent),
        "most_load": diary.most_load,
        "food_x_cm": foods.places_cm[:, 0],
        "food_y_cm": foods.places_cm[:, 1],
        "food_is_bitter": bitter,
        **diary.series.columns(),
    }
