"""The scene in which a person moves the robot's banana, puffs air and alters its senses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from fly.base.columns import Row
from fly.base.defaults import choice
from fly.errors import OneOf, Range
from fly.experiments.robot.experiment import ROBOTS, RobotExperiment
from fly.experiments.robot.servos import RobotConfig
from fly.experiments.robot.world import HALF_SIZE_M, MARGIN_M, RESPAWN_TICKS, ticks_of
from fly.live.actions import Action, Tune
from fly.live.frames import Frame, Layout
from fly.live.scenes.scene import Life, LiveScene
from fly.live.settings import History, LiveSettings
from fly.loop import FlyState, Loop, Over, Result, Start
from fly.senses import antenna_weights
from fly.senses.channels import ANTENNA_ARMS

ANTENNAE = "intact", *ANTENNA_ARMS
BULK_PUFF_AT_S = 1
LOST_S = 4  # A robot that has hardly moved for so long has lost the banana.
STILL_M_S, SPEED_MEMORY = 0.03, 0.2  # The second is each tick's weight in the running mean.
LURE_M = 0.7
NEVER_TICKS = 2**30  # A banana that was removed waits this long, which is years.
LOST = "too far from the banana"


@dataclass(frozen=True, kw_only=True)
class RobotSettings(RobotExperiment, LiveSettings):
    bulk_only: ClassVar = "scenes", "room.probe_s"
    history_s: History = 30
    robot: RobotConfig = choice("cart", ROBOTS)


@dataclass(frozen=True)
class MoveBanana(Action):
    """It begins a trial, which ends when the robot reaches the banana or its time is up."""

    name: ClassVar = "move_banana"
    begins_trial: ClassVar = True

    x_m: Annotated[float, Range(-HALF_SIZE_M, HALF_SIZE_M)] = 0.0
    y_m: Annotated[float, Range(-HALF_SIZE_M, HALF_SIZE_M)] = 0.0

    def __str__(self) -> str:
        return "your banana"

    def plan(self) -> Any:
        return np.array([self.x_m, self.y_m], np.float32)


@dataclass(frozen=True)
class RemoveBanana(Action):
    """None appears until a person places one, or the robot starts again."""

    name: ClassVar = "remove_banana"
    by_hand: ClassVar = "banana removed"


@dataclass(frozen=True)
class Puff(Action):
    name: ClassVar = "puff"
    by_hand: ClassVar = "puffed"


@dataclass(frozen=True)
class Lure(Action):
    """Bring the banana near to each robot that has stopped because it is too far away."""

    name: ClassVar = "lure"


class Switches(NamedTuple):
    """A `SetRobot` as arrays."""

    antennae: Any
    light: Any
    connected: Any
    transmission: Any


@dataclass(frozen=True)
class SetRobot(Tune):
    name: ClassVar = "set_antennae"  # Stored sessions have this name, from when it set only those.

    antennae: Annotated[str, OneOf(ANTENNAE)] = "intact"
    light: Annotated[float, Range(0, 2)] = 1.0  # a factor on the room's light, which stops at 1
    connected: bool = True  # If not, the robot is told to stand, whatever its neurons do.
    transmission: bool = True  # If not, no spike reaches another neuron.

    @property
    def synaptic_gain(self) -> float:
        return float(self.transmission)

    def changes(self) -> list[str]:
        words = {
            f"antennae {self.antennae}".replace("_", " "): self.antennae != "intact",
            f"light x {self.light:g}": self.light != 1,
            "disconnected": not self.connected,
            "no transmission": not self.transmission,
        }
        return [word for word, applies in words.items() if applies]

    def plan(self) -> Switches:
        flags = np.bool_(self.connected), np.bool_(self.transmission)
        return Switches(antenna_weights(self.antennae), np.float32(self.light), *flags)


class Search(NamedTuple):
    """The tick and the count of bananas as the banana was last moved."""

    tick: Array
    collected: Array
    open: Array  # That was a person's doing, and the trial goes on.
    idle: Array  # The robot has hardly moved for this many ticks.
    speed_m_s: Array  # a running mean
    switches: Switches


class RobotScene(LiveScene):
    command: ClassVar = "eval.robot"
    examples: ClassVar = MoveBanana(), RemoveBanana(), Puff(), Lure(), SetRobot()
    choices: ClassVar = {"robot": "cart"}
    renews_flies: ClassVar = False
    may_interrupt: ClassVar = True
    layout = Layout(
        near=1.0,
        far=7.4,
        enlarged=1.0,
        camera="wide",
        floor=(HALF_SIZE_M, HALF_SIZE_M),
        window_s=15.0,
        wall_height=0.2,
        selector="role:odour",
        hint="Click the floor near the robot to put the banana there. Then swap its antennae.",
    )
    parameters = SetRobot().plan()

    def __init__(self, settings: RobotExperiment) -> None:
        super().__init__(settings)
        self.trial = settings.trial()

    def body(self, loop: Loop) -> mujoco.MjModel:
        return loop.controller.robot.model

    def configure(self, loop: Loop, parameters: Switches) -> Loop:
        light = jnp.minimum(self.settings.room.light * parameters.light, 1)
        control = loop.control.replace(
            connected=loop.control.connected & parameters.connected,
            outputs=loop.control.outputs * parameters.transmission,
        )
        senses = loop.senses.replace(antennae=parameters.antennae, light=light)
        return loop.replace(senses=senses, control=control)

    def start(self, loop: Loop, parameters: Switches, key: PRNGKeyArray, active: Array) -> Start:
        start = self.trial.start(loop, (parameters.antennae, math.nan), key, active)
        none, still = jnp.int32(0), jnp.float32(0)
        return start._replace(record=Search(none, none, jnp.array(False), none, still, parameters))

    def act(self, kind: type[Action], plan: Any, loop: Loop, life: Life) -> Life:
        (fly, record, key), world = life, life.fly.world
        if kind is MoveBanana:
            begun = {"tick": fly.tick, "collected": world.collected, "open": jnp.array(True)}
            record = record._replace(idle=jnp.int32(0), **begun)
            world = world.replace(place_m=plan, wait=0)
        elif kind is RemoveBanana:
            world = world.replace(wait=NEVER_TICKS)
        elif kind is SetRobot:  # A disconnected robot would otherwise keep its last command.
            fly = fly.replace(intent=jax.tree.map(lambda x: x * plan.connected, fly.intent))
            record = record._replace(switches=plan)
        elif kind is Lure:
            way = jnp.array([jnp.cos(fly.body.heading_rad), jnp.sin(fly.body.heading_rad)])
            reach_m = HALF_SIZE_M - MARGIN_M
            near_m = jnp.clip(fly.body.place_m + LURE_M * way, -reach_m, reach_m)
            world = world.replace(place_m=jnp.where(_lost(record, fly), near_m, world.place_m))
        elif kind is Puff:
            world = world.replace(puff_tick=world.tick)
        return Life(fly.replace(world=world), record, key)

    def update(
        self, record: Search, before: FlyState, after: FlyState, motion: None
    ) -> tuple[Search, Over]:
        late = after.tick - record.tick >= ticks_of(self.settings.room.duration_s)
        reached = after.world.collected > record.collected
        over = late | reached | self.frozen(record, after)
        now_m_s = jnp.linalg.norm(after.body.place_m - before.body.place_m) / after.tick_s
        speed_m_s = record.speed_m_s + SPEED_MEMORY * (now_m_s - record.speed_m_s)
        idle = (speed_m_s < STILL_M_S) * (record.idle + 1)
        return record._replace(open=record.open & ~over, idle=idle, speed_m_s=speed_m_s), over

    def result(self, record: Search, fly: FlyState) -> Result:
        reached = fly.world.collected > record.collected
        return {"reached": reached, "fell": ~fly.body.upright, "diverged": fly.body.diverged}

    def frozen(self, record: Search, fly: FlyState) -> Array:
        return ~fly.body.upright | fly.body.diverged

    def things(self, fly: FlyState) -> dict[str, Array]:
        """The `banana` has its x and y, and whether it is there."""
        banana = jnp.hstack([fly.world.place_m, fly.world.wait == 0])
        return {"qpos": fly.body.qpos, "banana": banana, "puff": fly.world.puffing}

    def state(self, record: Search, fly: FlyState) -> dict[str, Array]:
        waits = (record.idle > ticks_of(0.5)) & (fly.intent.turn_rad_s == 0)
        return {
            "driving": ~waits & fly.body.upright,
            "waiting: its neurons report no smell": waits & record.switches.connected,
            "disconnected": ~record.switches.connected,
            "feels a wall": abs(fly.body.place_m).max() > HALF_SIZE_M - MARGIN_M,
            "feels your puff": fly.world.puffing,
            LOST: _lost(record, fly),
            "fallen": ~fly.body.upright,
        }

    def status(self, record: Search, fly: FlyState) -> dict[str, Array]:
        speed_cm_s = 100 * record.speed_m_s
        return {"bananas": fly.world.collected, "speed, cm/s": speed_cm_s}

    def scores(self, row: Row) -> dict[str, bool]:
        return {"reached your banana": row["reached"]}

    def stimulus(self, row: Row) -> str:
        return ""

    def in_words(self, row: Row) -> str:
        failure = (
            "fell" if row["fell"] else f"did not reach it in {self.settings.room.duration_s:g} s"
        )
        return f"Your last banana: the robot {'reached it' if row['reached'] else failure}."

    def unprompted(self, frames: Sequence[Frame]) -> tuple[Action, str] | None:
        if not frames[-1].values["state"][LOST].any():
            return None
        return Lure(), "The banana was too far away to smell, so it has been moved nearer."

    def in_bulk(
        self, trials: Sequence[MoveBanana], actions: Sequence[Action], tuning: Any
    ) -> list[dict[str, Any]]:
        tuning, light = tuning or SetRobot(), self.settings.room.light
        arms = [*dict.fromkeys(["intact", tuning.antennae if tuning.connected else "disconnected"])]
        lit = {"room.light": min(light * tuning.light, 1)} if tuning.light != 1 else {}
        puff = {"room.puff_at_s": BULK_PUFF_AT_S} if Puff() in actions else {}
        return [{"arms": arms, "scenes": ["bananas"], **puff, **lit}]


def _lost(record: Search, fly: FlyState) -> Array:
    far = jnp.linalg.norm(fly.world.place_m - fly.body.place_m) > 1.2 * LURE_M
    able = fly.body.upright & record.switches.connected & record.switches.transmission
    there = fly.world.wait <= RESPAWN_TICKS
    return far & able & there & ~record.open & (record.idle > ticks_of(LOST_S))
