"""The chamber, and one trial in it. The measures know where the walls are, and the fly does not."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.batch import Condition
from fly.body import Motion, Obstacle, Solids, wrapped
from fly.errors import Checked, Range
from fly.experiments.chamber.roamer import Roamer
from fly.experiments.escape.encounter import in_cruise
from fly.loop import FlyState, Loop, Over, Result, Samples, Start, Steady, Trial
from fly.motor import Intent, Pilot, PilotState, standing
from fly.motor.pilot import FLIGHT, RIGHTING, WALKING
from fly.scene import Room, Scene

RANDOM_TURNS = "random_turns"  # In this arm the saccades come at random, and not from the neurons.
KINDS = "wall", "ceiling", "obstacle"
# Touches count as one collision until the fly has been this far from every solid.
CLEAR_CM = 2.0
START_CM = 8.0  # A fly starts at least this far from every wall and obstacle, if there is room.
# A saccade is a turn in flight whose rate, filtered over this time, rises above the first of these.
# It ends below the second.
YAW_FILTER_S, SACCADE_RAD_S = 0.02, (8.0, 3.0)
EDGES_CM = np.array([0, 3, 6, 9, 12, 16, 20, 25, 30, 40])  # The last bin of distance is open.
DISTANCES = "nearest", "ahead"  # to a wall or an obstacle; the second is along the fly's course
SERIES = "path_x_cm", "path_y_cm", "path_z_cm", "collisions_so_far", "saccades_so_far"
SAMPLES = 500


@dataclass(frozen=True)
class Chamber(Checked, group="chamber"):
    """A closed box, whose middle is the origin."""

    half_size_cm: Annotated[tuple[float, float], Range(2, 1000)] = (50, 50)
    ceiling_cm: Annotated[float, Range(2, 1000)] = 12.0
    # The standard deviation of the texture on floor and ceiling, over its mean.
    contrast: Annotated[float, Range(0, 1)] = 0.1
    # The walls have the floor's texture, around this mean. 0 is black, and 0.5 is as the floor.
    wall_luminance: Annotated[float, Range(0, 0.5)] = 0.0
    # Each has at_cm and radius_cm, and height_cm unless it is a sphere. It may have a luminance.
    obstacles: tuple[Obstacle, ...] = (Obstacle((-20, 16), 3, 12), Obstacle((22, -14), 3, 12))

    def __post_init__(self) -> None:
        super().__post_init__()
        self.solids.require_room("chamber.obstacles", self.half_size_cm)

    @property
    def solids(self) -> Solids:
        return Solids(self.half_size_cm, self.ceiling_cm, self.obstacles, self.wall_luminance)

    def scene(self) -> Scene:
        return Scene((), backdrop=Room.textured(self.contrast), solids=self.solids)

    def start(
        self, pilot: Pilot, key: PRNGKeyArray, active: Array, height_cm: float | None
    ) -> tuple[PilotState, Intent]:
        """A fly at a random place and heading. It cruises at this height, or with None stands."""
        body_key, place_key = jax.random.split(key)
        if height_cm is None:
            state, intent = pilot.init(standing(pilot.motor, body_key, active=active)), Intent()
        else:
            state, intent = in_cruise(pilot, body_key, active, height_cm)
        place_cm = self.solids.free_place(place_key, self.half_size_cm, START_CM)
        return state.replace(motor=state.motor.replace(body=state.body.moved_to(place_cm))), intent


@dataclass(frozen=True)
class ChamberCondition(Condition):
    stimulus_name = "chamber"

    def plan(self) -> np.bool_:
        return np.bool_(self.arm == RANDOM_TURNS)


class Log(struct.PyTreeNode):
    """The record of a trial so far."""

    collisions: Int[Array, " kind"]
    first_s: Float[Array, ""]  # the time of the first collision, or NaN
    clear: Bool[Array, ""]  # The next touch is a new collision.
    yaw_rad_s: Float[Array, ""]
    turning: Bool[Array, ""]
    # The ticks in flight and the saccades, by each of the `DISTANCES`.
    flown: Int[Array, "distance bin"]
    saccades: Int[Array, "distance bin"]
    airborne: Int[Array, ""]
    moved_cm: Float[Array, ""]
    turned_rad: Float[Array, ""]

    @classmethod
    def blank(cls) -> "Log":
        bins = jnp.zeros((len(DISTANCES), len(EDGES_CM)), int)
        zero, no = jnp.float32(0), jnp.array(False)
        collisions = jnp.zeros(len(KINDS), int)
        return cls(collisions, zero * jnp.nan, ~no, zero, no, bins, bins, jnp.int32(0), zero, zero)

    def after(self, solids: Solids, before: FlyState, now: FlyState, motion: Motion) -> "Log":
        kinds = [axis // 2 for axis, _ in solids.planes] + [2] * len(solids.obstacles)
        touched, position_cm = jnp.asarray(motion.bumps).any(axis=0), now.body.position_cm
        collides = touched.any() & self.clear
        far = solids.distances_cm(position_cm).min() > CLEAR_CM
        turned_rad = wrapped(now.body.heading_rad - before.body.heading_rad)
        yaw_rad_s = self.yaw_rad_s + (turned_rad - self.yaw_rad_s * clock.TICK_S) / YAW_FILTER_S
        turning = jnp.abs(yaw_rad_s) > jnp.where(self.turning, *SACCADE_RAD_S[::-1])
        skill, clear = now.controller.skill, (self.clear | far) & ~touched.any()
        cruises, winged = (skill == FLIGHT) & clear, (skill != WALKING) & (skill != RIGHTING)
        step_cm = (position_cm - before.body.position_cm)[:2]
        bins = np.arange(len(DISTANCES)), _bins(solids, position_cm[:2], step_cm)
        return Log(
            collisions=self.collisions.at[jnp.array(kinds)[touched.argmax()]].add(collides),
            first_s=jnp.fmin(self.first_s, jnp.where(collides, now.time_s, jnp.nan)),
            clear=clear,
            yaw_rad_s=yaw_rad_s,
            turning=turning,
            flown=self.flown.at[bins].add(cruises),
            saccades=self.saccades.at[bins].add(cruises & turning & ~self.turning),
            airborne=self.airborne + (winged & ~motion.grounded.any()),
            moved_cm=self.moved_cm + jnp.linalg.norm(step_cm),
            turned_rad=self.turned_rad + turned_rad,
        )


def _bins(solids: Solids, place_cm: Array, course: Array) -> Int[Array, " distance"]:
    along_cm = np.arange(0.25, EDGES_CM[-1] + 0.5, 0.5)
    way = course / jnp.maximum(jnp.linalg.norm(course), 1e-9)
    blocked = solids.clearances_cm(place_cm[None] + jnp.outer(along_cm, way)) < 0
    ahead_cm = jnp.where(blocked, along_cm, np.inf).min()
    return jnp.digitize(jnp.array([solids.clearances_cm(place_cm), ahead_cm]), EDGES_CM[1:])


@dataclass(frozen=True)
class ChamberTrial(Trial[Array, tuple[Log, Samples], Motion]):
    """It ends early only if the body diverges."""

    heartbeat_ticks: ClassVar = 217

    chamber: Chamber
    ticks: int
    height_cm: float | None  # The fly starts in flight at this height, or with None on foot.
    speed_cm_s: float  # A disconnected fly keeps this.
    random_per_s: float

    def longest_s(self, plan: object) -> float:
        return self.ticks * clock.TICK_S

    def configure(self, loop: Loop, plan: Array, key: PRNGKeyArray) -> Loop:
        if not isinstance(loop.decoder, Roamer):
            return loop
        own: Any = {"random_per_s": plan * self.random_per_s, "key": jax.random.split(key, 3)[2]}
        return loop.replace(decoder=loop.decoder.replace(**own))

    def start(self, loop: Loop, plan: Array, key: PRNGKeyArray, active: Array) -> Start:
        start_key, fly_key, _ = jax.random.split(key, 3)
        state, intent = self.chamber.start(loop.controller, start_key, active, self.height_cm)
        intent = intent.replace(speed_cm_s=jnp.float32(self.speed_cm_s))
        return Start(Steady(self.chamber.scene()), state, intent, self.blank(), fly_key)

    def blank(self) -> tuple[Log, Samples]:
        return Log.blank(), Samples.blank(SERIES, self.ticks, SAMPLES)

    def update(
        self, record: tuple[Log, Samples], before: FlyState, after: FlyState, motion: Motion
    ) -> tuple[tuple[Log, Samples], Over]:
        log = record[0].after(self.chamber.solids, before, after, motion)
        values = [after.body.position_cm, log.collisions.sum(), log.saccades[0].sum()]
        over = (after.tick >= self.ticks) | after.body.diverged
        return (log, record[1].note(before.tick, values)), over

    def result(self, record: tuple[Log, Samples], fly: FlyState) -> Result:
        log, series = record
        return {
            "collisions": log.collisions.sum(),
            **{f"{kind}_collisions": x for kind, x in zip(KINDS, log.collisions, strict=True)},
            "first_collision_s": log.first_s,
            "airborne_percent": 100 * log.airborne / fly.tick,
            "saccades": log.saccades[0].sum(),
            "moved_cm": log.moved_cm,
            "turned_deg": jnp.degrees(log.turned_rad),
            "diverged": fly.body.diverged,
            **{f"flown_s_by_{x}": log.flown[n] * clock.TICK_S for n, x in enumerate(DISTANCES)},
            **{f"saccades_by_{x}": log.saccades[n] for n, x in enumerate(DISTANCES)},
            **series.columns(),
        }
