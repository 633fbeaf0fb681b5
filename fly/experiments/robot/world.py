"""A room with a banana that smells, and the senses of a robot in it."""

from dataclasses import dataclass
from typing import Annotated, Self

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.body import Motion
from fly.body.robot import RobotState
from fly.errors import Checked, Range
from fly.experiments.robot.servos import TICK_MS
from fly.loop import FlyState, Time, World
from fly.senses import Channels, Input, antenna_weights

HALF_SIZE_M, MARGIN_M = 2.0, 0.4
REACH_M, LEAST_DISTANCE_M, PROBE_M = 0.18, 0.65, 0.8
RESPAWN_TICKS, PUFF_TICKS, PUFF = 4, 12, (0.95, 0.75)
SENSES = {"odour": "role:odour", "light": "role:visual", "touch": "role:wind"}


@dataclass(frozen=True)
class Room(Checked, group="room"):
    # The length of a trial in the scene `bananas`.
    duration_s: Annotated[float, Range(TICK_MS / 1000, 36_000)] = 40.0
    # The length of a trial in the scenes `left` and `right`.
    probe_s: Annotated[float, Range(TICK_MS / 1000, 36_000)] = 2.0
    light: Annotated[float, Range(0, 1)] = 0.65
    puff_at_s: Annotated[float | None, Range(0, 36_000)] = None


def ticks_of(time_s: float) -> int:
    return clock.ticks_covering(time_s, TICK_MS / 1000)


class Bananas(World["Bananas"]):
    """A room with one banana, which comes back elsewhere after it has been collected.

    This world serves as its own scene.
    """

    room: Room = struct.field(pytree_node=False)
    key: PRNGKeyArray
    place_m: Float[Array, "2"]
    wait: Int[Array, ""]  # The next banana appears after this many ticks.
    collected: Int[Array, ""]
    tick: Int[Array, ""]
    puff_tick: Int[ArrayLike, ""] = -PUFF_TICKS  # The latest puff of air begins at this tick.

    @classmethod
    def around(cls, body: RobotState, room: Room, bearing_rad: Array, key: PRNGKeyArray) -> Self:
        """The first banana lies at `bearing_rad` from the robot, or anywhere if that is NaN."""
        way_rad, none = body.heading_rad + bearing_rad, jnp.int32(0)
        aside_m = PROBE_M * jnp.array([jnp.cos(way_rad), jnp.sin(way_rad)])
        place_m = jnp.where(jnp.isnan(way_rad), _anywhere(body, key, none), aside_m)
        puff_tick = -PUFF_TICKS if room.puff_at_s is None else ticks_of(room.puff_at_s)
        return cls(room, key, place_m, none, none, none, jnp.int32(puff_tick))

    @property
    def puffing(self) -> Bool[Array, ""]:
        since = self.tick - self.puff_tick
        return (since >= 0) & (since < PUFF_TICKS)

    def scene(self, time_s: Time) -> Self:
        return self

    def step(self, fly: FlyState, motion: Motion | None) -> Self:
        near = jnp.linalg.norm(self.place_m - fly.body.place_m) < REACH_M
        collects = near & fly.body.upright & (self.wait == 0)
        elsewhere_m = _anywhere(fly.body, self.key, self.collected)
        return self.replace(
            place_m=jnp.where(self.wait == 1, elsewhere_m, self.place_m),
            wait=jnp.where(collects, RESPAWN_TICKS, jnp.maximum(self.wait - 1, 0)),
            collected=self.collected + collects,
            tick=fly.tick,
        )


def _anywhere(body: RobotState, key: PRNGKeyArray, number: Array) -> Float[Array, "2"]:
    """A random position that is at least `LEAST_DISTANCE_M` from the robot.

    It is the first of 16 draws that is far enough. Less than a fifth of the floor is too near, so
    one almost always is.
    """
    draws = jax.random.uniform(jax.random.fold_in(key, number), (16, 2), minval=-1)
    places_m = (HALF_SIZE_M - MARGIN_M) * draws
    distances_m = jnp.linalg.norm(places_m - body.place_m[None], axis=1)
    return places_m[jnp.argmax(distances_m >= LEAST_DISTANCE_M)]


class RobotSenses(Channels[Bananas, RobotState, tuple]):
    """The robot smells the banana, sees the light, and feels the walls and a puff of air."""

    antennae: Float[ArrayLike, "side=2 antenna=2"] = struct.field(default_factory=antenna_weights)
    light: Float[ArrayLike, ""] | None = None  # It replaces the room's.

    def sense(self, state: tuple, scene: Bananas, body: RobotState) -> tuple[tuple, Input]:
        x, y = scene.place_m - body.place_m
        bearing = jnp.arctan2(y, x) - body.heading_rad
        odour = 0.95 * jnp.exp(-jnp.hypot(x, y) / 1.25) * (0.25 + 0.75 * (1 + jnp.cos(bearing)) / 2)
        odours = (scene.wait == 0) * odour * (1 + jnp.array([1, -1]) * jnp.sin(bearing)) / 2
        at_a_wall = 1 + (jnp.abs(body.place_m).max() - HALF_SIZE_M) / MARGIN_M
        touch = jnp.maximum(jnp.clip(at_a_wall, 0, 1), scene.puffing * jnp.array(PUFF))
        smelt = (jnp.asarray(self.antennae) * odours[None]).sum(axis=1)
        light = scene.room.light if self.light is None else self.light
        return state, jnp.array([smelt, jnp.full(2, light), touch])
