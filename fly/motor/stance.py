"""Standing flies, in varied poses, to start trials from."""

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from fly import clock
from fly.body import Body, BodyState, Motion
from fly.body.rig import LEG_JOINTS
from fly.motor.wingbeat import FOLDED_RAD

POSE_SPREAD_RAD = 0.08  # each leg joint is held at an angle drawn from +- this
DROP_HEIGHT_CM = 0.17  # clear of the floor in every pose
SETTLE_TICKS = 12


class Stance(struct.PyTreeNode):
    """A fly at rest on its feet, the leg targets that hold it there, and its last tick."""

    body: BodyState
    legs_rad: Float[Array, "24"]
    motion: Motion


def standing_targets(legs_rad: Float[Array, "24"]) -> Float[Array, "step joint"]:
    """A tick with folded wings and the legs held."""
    return jnp.tile(jnp.concatenate([FOLDED_RAD, legs_rad]), (clock.STEPS_PER_TICK, 1))


def stand(body: Body, key: PRNGKeyArray, active: Bool[Array, ""] | bool = True) -> Stance:
    """Draw a pose and a heading, and let the fly settle on the floor."""
    pose_key, heading_key = jax.random.split(key)
    legs_rad = POSE_SPREAD_RAD * jax.random.uniform(pose_key, (len(LEG_JOINTS),), minval=-1)
    targets = standing_targets(legs_rad)
    heading_rad = jax.random.uniform(heading_key, minval=-jnp.pi, maxval=jnp.pi)
    state = body.init(DROP_HEIGHT_CM, targets[0]).turned(heading_rad)
    state, motions = jax.lax.scan(
        lambda s, _: body.advance(s, targets, active), state, length=SETTLE_TICKS
    )
    return Stance(state, legs_rad, jax.tree.map(lambda ticks: ticks[-1], motions))
