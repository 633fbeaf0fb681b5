"""A robot and a banana that smells. A banana that is collected comes back elsewhere."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from fly import clock
from fly.body.robot import RobotState
from fly.body.state import wrapped
from fly.connectome import Connectome, select
from fly.errors import require_choice, require_range
from fly.loop import FlyState, Loop
from fly.motor.servos import TICK_MS
from fly.parts import Input, World
from fly.protocols.samples import Samples
from fly.protocols.tabletop import Access
from fly.senses.channels import Channels

HALF_SIZE_M, MARGIN_M = 2.0, 0.4
REACH_M, LEAST_DISTANCE_M, PROBE_M = 0.18, 0.65, 0.8
RESPAWN_TICKS, PUFF_TICKS, PUFF = 4, 12, (0.95, 0.75)
SCENES = {"bananas": math.nan, "left": math.pi / 2, "right": -math.pi / 2}  # the first's bearing
SENSES = {"odour": "role:odour", "light": "role:visual", "touch": "role:wind"}
PATH_SAMPLES = 200


def robot_senses(connectome: Connectome) -> Channels:
    return Channels.of(connectome, {name: select(connectome, x) for name, x in SENSES.items()})


@dataclass(frozen=True)
class Condition:
    arm: str
    scene: str

    def __post_init__(self) -> None:
        require_choice("A scene", self.scene, SCENES)

    def stimulus(self) -> str:
        return f"robot {self.scene}"

    def plan(self) -> tuple[Access, Any]:
        return Access.of(self.arm), np.float32(SCENES[self.scene])


@dataclass(frozen=True)
class Room:
    duration_s: float = 40.0  # of the scene bananas
    probe_s: float = 2.0  # of the others
    light: float = 0.65
    puff_at_s: float | None = None

    def __post_init__(self) -> None:
        for name in ("duration_s", "probe_s"):
            require_range(f"room.{name}", getattr(self, name), TICK_MS / 1000, 36_000)
        require_range("room.light", self.light, 0, 1)
        require_range("room.puff_at_s", self.puff_at_s or 0, 0, 36_000)

    def __call__(
        self, loop: Loop, plan: tuple[Access, Array], key: PRNGKeyArray, active: Array
    ) -> tuple[FlyState, dict[str, Array]]:
        """A trial. The robot starts in the middle. A fall ends the trial."""
        heading_key, world_key, fly_key = jax.random.split(key, 3)
        long, short = _ticks(self.duration_s), _ticks(self.probe_s)
        ticks = jnp.where(jnp.isnan(plan[1]), long, short)

        def watch(record: Any, before: FlyState, after: FlyState, _: None) -> tuple[Any, Array]:
            (sums, path), was, now, intent = record, before.body, after.body, after.intent
            turned_rad = wrapped(now.heading_rad - was.heading_rad)
            moves = turned_rad, jnp.linalg.norm(now.place_m - was.place_m)
            commands = intent.forward_m_s, intent.turn_rad_s, jnp.abs(intent.offsets_rad).mean()
            over = (after.tick >= ticks) | ~now.upright | now.diverged
            path = path.note(before.tick, [now.place_m, after.world.place_m])
            return (sums + jnp.array([*commands, *moves]), path), over

        names = "path_x_m", "path_y_m", "banana_x_m", "banana_y_m"
        blank = jnp.zeros(5), Samples.blank(names, max(long, short), PATH_SAMPLES)
        start, still = loop.pilot.init(
            jax.random.uniform(heading_key, minval=-jnp.pi, maxval=jnp.pi)
        )
        world = Bananas(self, *plan, world_key)
        fly, (sums, path) = loop.live(world, start, still, blank, watch, fly_key, active)
        return fly, {
            "bananas": fly.world.collected,
            **dict(
                zip(["forward_m_s", "turn_rad_s", "offset_rad"], sums[:3] / fly.tick, strict=True)
            ),
            "turned_deg": jnp.degrees(sums[3]),
            "walked_m": sums[4],
            "fell": ~fly.body.upright,
            "diverged": fly.body.diverged,
            **path.columns(),
        }


def _ticks(time_s: float) -> int:
    return clock.ticks_covering(time_s, TICK_MS / 1000)


class Banana(struct.PyTreeNode):
    place_m: Float[Array, "2"]
    wait: Int[Array, ""]  # ticks until it is there
    collected: Int[Array, ""]


class Bananas(World):
    """The first banana lies at `bearing_rad` from the robot, or anywhere if that is NaN."""

    def __init__(self, room: Room, access: Access, bearing_rad: Array, key: PRNGKeyArray) -> None:
        self._room, self._access, self._bearing_rad, self._key = room, access, bearing_rad, key

    def begin(self, body: RobotState) -> Banana:
        way_rad = body.heading_rad + self._bearing_rad
        aside_m = PROBE_M * jnp.array([jnp.cos(way_rad), jnp.sin(way_rad)])
        place_m = jnp.where(jnp.isnan(way_rad), self._anywhere(body, jnp.int32(0)), aside_m)
        return Banana(place_m, jnp.int32(0), jnp.int32(0))

    def sense(self, state: Banana, body: RobotState, felt: Any, tick: Array) -> tuple[Any, Input]:
        x, y = state.place_m - body.place_m
        bearing = jnp.arctan2(y, x) - body.heading_rad
        odour = 0.95 * jnp.exp(-jnp.hypot(x, y) / 1.25) * (0.25 + 0.75 * (1 + jnp.cos(bearing)) / 2)
        antennae = (state.wait == 0) * odour * (1 + jnp.array([1, -1]) * jnp.sin(bearing)) / 2
        touch = jnp.full(
            2, jnp.clip(1 + (jnp.abs(body.place_m).max() - HALF_SIZE_M) / MARGIN_M, 0, 1)
        )
        if self._room.puff_at_s is not None:
            since = tick - _ticks(self._room.puff_at_s)
            touch = jnp.maximum(touch, ((since >= 0) & (since < PUFF_TICKS)) * jnp.array(PUFF))
        smelt = (jnp.asarray(self._access.nose) * antennae[None]).sum(axis=1)
        return state, jnp.array([smelt, jnp.full(2, self._room.light), touch])

    def step(self, state: Banana, fly: FlyState, motion: None) -> tuple[Banana, Any]:
        near = jnp.linalg.norm(state.place_m - fly.body.place_m) < REACH_M
        collects = near & fly.body.upright & (state.wait == 0)
        elsewhere_m = self._anywhere(fly.body, state.collected)
        place_m = jnp.where(state.wait == 1, elsewhere_m, state.place_m)
        wait = jnp.where(collects, RESPAWN_TICKS, jnp.maximum(state.wait - 1, 0))
        return Banana(place_m, wait, state.collected + collects), fly.pilot

    def _anywhere(self, body: RobotState, number: Array) -> Float[Array, "2"]:
        """The first of some draws that is far enough. Under a fifth of the floor is too near."""
        draws = jax.random.uniform(jax.random.fold_in(self._key, number), (16, 2), minval=-1)
        places_m = (HALF_SIZE_M - MARGIN_M) * draws
        distances_m = jnp.linalg.norm(places_m - body.place_m[None], axis=1)
        return places_m[jnp.argmax(distances_m >= LEAST_DISTANCE_M)]
