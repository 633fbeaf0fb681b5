"""From descending and motor neurons to walking, steering, flying, feeding and fleeing."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from fly import clock
from fly.connectome import Connectome, select
from fly.errors import require_range
from fly.motor import flight, walking
from fly.motor.escape import Escape
from fly.motor.feedback import Feedback
from fly.motor.intent import Intent
from fly.motor.readout import Rates, Readout, Steering
from fly.motor.saccade import Saccade
from fly.motor.state import Scalar
from fly.trees import choose

GUIDES = "told", "smell", "raw"
# Each group's role, and its filter in ms.
GROUPS = {
    "walk": ("walk", 200.0),
    "proboscis": ("proboscis", 30.0),
    "told": ("steer", 50.0),
    "raw": ("steer", 200.0),
    "smell": ("odour_projection", 100.0),
    "flight": ("flight", 50.0),
    "pump": ("pump", 100.0),
}
EXTENDED = 0.3  # of the proboscis: above this the fly stands, and can swallow
FLIGHT_TURN_RAD_S, SLOWING = 6.0, 0.8  # at a full turn


@dataclass(frozen=True)
class ForagerConfig:
    """The thresholds for walking and the proboscis are those of "A Fly's Day"."""

    walk_hz: float = 7.0  # the role walk starts the walk above this...
    stand_hz: float = 5.0  # ...and stops it below this
    walk_cm_s: float = 2.0
    fly_hz: float = 40.0  # the role flight keeps the fly in the air above this
    fly_cm_s: float = 14.0
    muscle_hz: float = 40.0  # a muscle's activation is 1 - exp(-rate / this)
    told_hz: float = 150.0  # the difference between the sides for a full turn, when it is told...
    raw_hz: float = 30.0  # ...and when it is not
    smell_gain: float = 3.0  # of the projection neurons' (left - right) / (left + right)
    flee_s: float = 0.6  # an escape or a saccade overrules all else for so long

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require_range(f"forager.{name}", value, 0.001, 10_000)
        require_range("forager.stand_hz", self.stand_hz, 0, self.walk_hz)
        require_range("forager.walk_cm_s", self.walk_cm_s, 0, walking.MAX_SPEED_CM_S)
        require_range("forager.fly_cm_s", self.fly_cm_s, 0, flight.MAX_SPEED_CM_S)


class Guide(Steering):
    source: Scalar = np.int32(0)  # of the turn: a place in `GUIDES`


class Inside(struct.PyTreeNode):
    """What the fly feels of itself."""

    body: Feedback
    appetite: Bool[Array, ""]
    vigour: Float[Array, ""]


class Memory(struct.PyTreeNode):
    walks: Bool[Array, ""]
    fleeing: Int[Array, ""]  # ticks left
    saccade: Int[Array, ""]


class Forager(struct.PyTreeNode):
    """Its moves are the escapes and saccades. With no such reflexes, it never leaves the floor."""

    readout: Readout
    escape: Escape | None
    saccade: Saccade | None
    config: ForagerConfig = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        config: ForagerConfig | None = None,
        reflexes: tuple[Escape, Saccade] | None = None,
        guides: tuple[str, ...] = ("told",),
        pumps: bool = False,
    ) -> "Forager":
        """If it `pumps`, the pump's own motor neurons swallow."""
        names = ["walk", "proboscis", *guides, *["pump"] * pumps, *["flight"] * bool(reflexes)]
        parts = [each.readout for each in reflexes or ()]
        for name in names:
            role, filter_ms = GROUPS[name]
            group = {name: select(connectome, f"role:{role}")}
            parts.append(Readout.of(connectome, group, filter_ms))
        escape, saccade = reflexes or (None, None)
        return cls(Readout.joined(*parts), escape, saccade, config or ForagerConfig())

    def init(self) -> Memory:
        return Memory(jnp.array(False), jnp.int32(0), jnp.int32(0))

    def react(
        self, memory: Memory, rates_hz: Rates, felt: Inside, intent: Intent, steering: Steering
    ) -> tuple[Memory, Intent, Bool[Array, ""]]:
        config, hz = self.config, dict(zip(self.readout.names, rates_hz, strict=True))
        walks = hz["walk"].mean() >= jnp.where(memory.walks, config.stand_hz, config.walk_hz)
        # Either side's motor neurons are enough to move the proboscis.
        muscles = [name for name in ("proboscis", "pump") if name in hz]
        activation = {x: 1 - jnp.exp(-hz[x].max() / config.muscle_hz) for x in muscles}
        proboscis = activation["proboscis"] * felt.appetite
        turn = steering.turn(self._turn(hz, getattr(steering, "source", 0)))
        pace = felt.vigour * (1 - SLOWING * jnp.abs(turn))
        stepping = walks & (proboscis < EXTENDED)
        afoot = Intent(
            heading_rad=jnp.where(
                felt.body.feet_down.any(), felt.body.heading_rad, intent.heading_rad
            ),
            speed_cm_s=stepping * pace * config.walk_cm_s,
            turn_rad_s=stepping * turn * walking.MAX_TURN_RAD_S,
            proboscis=proboscis,
            pump=activation.get("pump", proboscis),
        )
        memory = memory.replace(walks=walks)
        if self.escape is None or self.saccade is None:
            return memory, afoot, jnp.array(False)

        heading_rad = jnp.where(
            intent.airborne,
            intent.heading_rad + turn * FLIGHT_TURN_RAD_S * clock.TICK_S,
            felt.body.heading_rad + turn * math.pi / 2,
        )
        aloft = Intent(True, heading_rad, pace * config.fly_cm_s)
        flies = hz["flight"].mean() > jnp.where(intent.airborne, 0.5, 1) * config.fly_hz
        calm = choose(flies, aloft, afoot)

        own_hz = (jnp.array([hz[x] for x in y.readout.names]) for y in (self.escape, self.saccade))
        _, away, jumps = self.escape.react((), next(own_hz), felt.body, intent, steering)
        wait, aside, dodges = self.saccade.react(
            memory.saccade, next(own_hz), felt.body, intent, steering
        )
        # It sees the same object as it leaves, and should not turn back for that.
        dodges &= memory.fleeing == 0
        flees = jumps | dodges
        fleeing = jnp.where(flees, clock.ticks_covering(config.flee_s), memory.fleeing)
        fled = choose(jumps, away, choose(dodges, aside, intent))
        memory = memory.replace(fleeing=jnp.maximum(fleeing - 1, 0), saccade=wait)
        return memory, choose(fleeing > 0, fled, calm), flees

    def _turn(self, hz: dict[str, Array], source: Scalar) -> Float[Array, ""]:
        """From -1 to 1, which is to the left."""
        config = self.config
        told, smell, raw = (hz.get(name, jnp.zeros(2)) for name in GUIDES)
        scales_hz = config.told_hz, (smell.sum() + 0.1) / config.smell_gain, config.raw_hz
        left, right = jnp.array([told, smell, raw])[source]
        return jnp.clip((left - right) / jnp.array(scales_hz)[source], -1, 1)
