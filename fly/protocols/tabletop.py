"""The world of a fly on a table: its food, its gut, its errands and the swatter."""

from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from fly.body import BodyState, Motion, proboscis
from fly.body.state import wrapped
from fly.loop import FlyState
from fly.motor.feedback import Feedback
from fly.motor.forager import EXTENDED, Inside
from fly.motor.pilot import WALKING, PilotState
from fly.motor.state import MotorState, Scalar
from fly.motor.wingbeat import HOVER_RAD, amplitudes_rad
from fly.parts import Input, World
from fly.senses.looming import Sight
from fly.senses.surroundings import Surroundings
from fly.trees import choose
from fly.world.errands import Errand, Errands
from fly.world.gut import Gut, Physiology
from fly.world.swatter import RADIUS_CM
from fly.world.table import Foods, Table
from fly.world.threats import Threat, Threats
from fly.world.volume import Volume

NOSE_ARMS = "no_odour", "swapped"
STILL_CM_S = 1.0  # a faster fly can't swallow


@dataclass(frozen=True)
class Setting:
    table: Table = field(default_factory=Table)
    physiology: Physiology = field(default_factory=Physiology)
    errands: Errands = field(default_factory=Errands)
    swatter: Threats = field(default_factory=Threats)


class Access(struct.PyTreeNode):
    """What one fly learns of its food."""

    nose: Float[ArrayLike, "neurons_side antenna"]
    told: Scalar  # the goal's bearing

    @classmethod
    def of(cls, arm: str, told: bool = True) -> "Access":
        nose = np.eye(2, dtype="f4") * (arm != "no_odour")
        return cls(nose[::-1] if arm == "swapped" else nose, np.bool_(told))


class Scene(struct.PyTreeNode):
    foods: Foods
    gut: Gut
    errand: Errand
    threat: Threat
    size_rad: Float[Array, ""]  # of the swatter, when the eye last looked
    extension: Float[Array, ""]  # of the proboscis
    strokes: Float[Array, "side=2"]  # the wings' amplitudes, over a hover's
    touched: Bool[Array, " food"]  # by the mouth
    taken: Volume  # in the last tick


class Tabletop(World):
    def __init__(
        self, setting: Setting, senses: Surroundings, access: Access, key: PRNGKeyArray
    ) -> None:
        self._setting, self._senses, self._access, self._key = setting, senses, access, key

    def begin(self, body: BodyState) -> Scene:
        setting, zero = self._setting, jnp.float32(0)
        foods, gut = setting.table.lay(self._key), setting.physiology.init()
        errand, threat = setting.errands.init(foods), setting.swatter.init(body.position_cm)
        nothing = jnp.zeros_like(foods.bitter), jnp.zeros_like(foods.left)
        return Scene(foods, gut, errand, threat, zero, zero, jnp.zeros(2), *nothing)

    def sense(
        self, state: Scene, body: BodyState, felt: Feedback, tick: Array
    ) -> tuple[Scene, Input]:
        table, config, errand = self._setting.table, self._senses.config, state.errand
        keenness = self._setting.physiology.keenness(state.gut)
        odours = jax.vmap(table.odour, (None, 0))(state.foods, proboscis.antennae_cm(body))
        touched = table.touched(state.foods, proboscis.mouth_cm(body, state.extension))
        x, y = errand.goal_cm - body.position_cm[:2]
        bearing_hz = config.bearing(wrapped(jnp.arctan2(y, x) - body.heading_rad))
        rates_hz = {
            "odour": keenness * jnp.asarray(self._access.nose) @ config.smell(odours),
            "sugar": keenness * config.taste_hz * touched.any(),
            "bitter": config.taste_hz * (touched & state.foods.bitter).any(),
            "light": config.light_hz * table.light,
            "touch": config.feet(felt.feet_down),
            "wing": config.wing_hz * state.strokes,
            "haltere": config.halteres(state.strokes.any(), felt.up @ felt.spin_rad_s),
            "go": config.go_hz * errand.going,
            "bearing": bearing_hz * (errand.going & self._access.told),
            "far": config.far_hz * errand.far,
        }
        if (eye := self._senses.eye) is not None:
            size_rad, seen_hz = eye.look(state.size_rad, self._disc(state), body)
            # A disc that has just appeared has not grown.
            rates_hz |= zip(eye.tunings, seen_hz * (state.threat.ticks > 0), strict=True)
            state = state.replace(size_rad=size_rad)
        return state, self._senses.stacked(rates_hz)

    def feel(self, state: Scene, felt: Feedback) -> Inside:
        return Inside(felt, state.gut.appetite, self._setting.physiology.vigour(state.gut))

    def step(self, state: Scene, fly: FlyState, motion: Motion) -> tuple[Scene, PilotState]:
        table, physiology, body = self._setting.table, self._setting.physiology, fly.body
        motor: MotorState = fly.pilot.motor
        keys = jax.random.split(jax.random.fold_in(self._key, fly.tick), 3)
        extension = proboscis.follow(state.extension, fly.intent.proboscis)
        touched = table.touched(state.foods, proboscis.mouth_cm(body, extension))
        afoot, speed_cm_s = fly.pilot.skill == WALKING, jnp.linalg.norm(motion.velocity_cm_s)
        ready = afoot & (speed_cm_s < STILL_CM_S) & (extension > EXTENDED)
        pump = fly.intent.pump * ready * (physiology.swallowing != "off")
        offered = (state.foods.left * touched).sum()
        gut, taken = physiology.step(state.gut, offered, pump, afoot * speed_cm_s, motor.wings_open)
        foods = state.foods.replace(left=state.foods.left - taken * touched)
        foods = table.tend(foods, fly.tick, keys[0])
        news = body.position_cm, touched, gut.appetite, taken > 0
        after = state.replace(
            foods=foods,
            gut=gut,
            errand=self._setting.errands.step(state.errand, table, foods, *news, keys[1]),
            threat=self._setting.swatter.step(
                state.threat, body.position_cm, body.heading_rad, keys[2]
            ),
            extension=extension,
            strokes=motor.wings_open * amplitudes_rad(motor.stroke) / HOVER_RAD[0],
            touched=touched,
            taken=taken * touched,
        )
        fed = motor.replace(body=body.replace(load=physiology.load(gut)))
        return after, fly.pilot.replace(motor=fed)

    def shown(self, state: Scene, tick: Array) -> Any:
        return None if self._setting.swatter.every_s is None else self._disc(state)

    def _disc(self, state: Scene) -> Sight:
        """Between swings it has no size, and waits where the last began."""
        threat = state.threat
        centre_cm = choose(threat.coming, threat.centre_cm, threat.swing.start_cm)
        return Sight(centre_cm, RADIUS_CM * threat.coming + 1e-9, is_disc=True)
