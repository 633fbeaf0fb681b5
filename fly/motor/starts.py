"""The starting states of trials: standing, in the air, or fallen. Each has a random heading."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from fly.base.backend import full_precision
from fly.body import LEG_JOINTS, BodyState
from fly.motor.skill import Active, Motor, held
from fly.motor.skills.walking import POSE_SPREAD_RAD
from fly.motor.state import MotorState
from fly.motor.wingbeat import FOLDED_RAD, HOVER_PITCH_RAD, STROKE_SIZE, wing_targets

MAX_LOAD = 0.15  # Skills are trained on flies that are up to this fraction lighter or heavier.
DROP_HEIGHT_CM = 0.17  # At this height the fly clears the floor in every standing pose.
FALL_HEIGHT_CM = 0.3  # At this height it clears the floor in every attitude too.
FALLEN_POSE_RAD = 0.5


def draw_load(key: PRNGKeyArray) -> Float[Array, ""]:
    return MAX_LOAD * jax.random.uniform(key, minval=-1)


def standing(
    motor: Motor,
    key: PRNGKeyArray,
    load: ArrayLike = 0.0,
    active: Active = True,
    settled: bool = False,
    heading_rad: float | None = None,
) -> MotorState:
    """A fly on its feet, with each leg joint's target at a random angle near the standing pose.

    It was put down 55 ms ago, and its feet creep for about a second more, unless it is `settled`.
    It faces a random way unless `heading_rad` is given.
    """
    pose_key, key = jax.random.split(key)
    pose = _folded(pose_key, POSE_SPREAD_RAD)
    body = motor.body.init(DROP_HEIGHT_CM, pose, load)
    if settled:
        body = motor.body.alone.settled(body, pose, active)
    return _released(motor, body, held(pose), 1 if settled else 12, key, active, heading_rad)


def fallen(
    motor: Motor, key: PRNGKeyArray, load: ArrayLike = 0.0, active: Active = True
) -> MotorState:
    """A fly dropped with a roll of 90 to 270 degrees and random leg angles, 0.14 s later."""
    pose_key, roll_key, key = jax.random.split(key, 3)
    pose = _folded(pose_key, FALLEN_POSE_RAD)
    roll_rad = jnp.pi * jax.random.uniform(roll_key, minval=0.5, maxval=1.5)
    body = motor.body.init(FALL_HEIGHT_CM, pose, load).rotated(jnp.array([roll_rad, 0, 0]))
    return _released(motor, body, held(pose), 30, key, active)


def aloft(
    motor: Motor,
    key: PRNGKeyArray,
    height_cm: ArrayLike,
    speed_cm_s: ArrayLike = 0.0,
    load: ArrayLike = 0.0,
    active: Active = True,
) -> MotorState:
    """A fly in the air after one wingbeat, in the hover attitude and moving ahead."""
    legs = jnp.array([motor.body.rig.joints[name].spring_rest_rad for name in LEG_JOINTS])
    beat = jnp.hstack([wing_targets(jnp.zeros(STROKE_SIZE), *jnp.ones(2)), held(legs)])
    body = motor.body.init(height_cm, beat[0], load).rotated(jnp.array([0, -HOVER_PITCH_RAD, 0]))
    body = body.pushed(jnp.array([speed_cm_s, 0, 0]), jnp.zeros(3))
    return _released(motor, body, beat, 1, key, active).replace(wings_open=jnp.array(True))


def _folded(key: PRNGKeyArray, spread_rad: float) -> Float[Array, " joint"]:
    legs = spread_rad * jax.random.uniform(key, (len(LEG_JOINTS),), minval=-1)
    return jnp.concatenate([FOLDED_RAD, legs])


@full_precision
def _released(
    motor: Motor,
    body: BodyState,
    targets: Array,
    ticks: int,
    key: PRNGKeyArray,
    active: Active,
    heading_rad: Any = None,
) -> MotorState:
    heading_key, sensor_key = jax.random.split(key)
    drawn_rad = jax.random.uniform(heading_key, minval=-jnp.pi, maxval=jnp.pi)
    body = body.turned(drawn_rad if heading_rad is None else heading_rad)
    body, motions = jax.lax.scan(
        lambda body, _: motor.body.alone.advance(body, targets, active), body, length=ticks
    )
    return motor.init(body, jax.tree.map(lambda x: x[-1], motions), targets[-1], sensor_key)
