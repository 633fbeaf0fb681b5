"""The state of a body at one moment, and its motion over one tick."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax.scipy.spatial.transform import Rotation
from jaxtyping import Array, Bool, Float

from fly import clock

SENSORS = 13  # the number of sensor values that every model has, before any probes


class FreeBody(struct.PyTreeNode):
    """The state of a freely moving body, in MuJoCo's coordinates.

    A body whose simulation has diverged keeps its last valid state and does not move again.
    """

    qpos: Float[Array, " nq"]
    qvel: Float[Array, " nv"]
    diverged: Bool[Array, ""]

    @property
    def rotation(self) -> Float[Array, "3 3"]:
        """The rotation from the trunk's frame (x ahead, y left, z up) to the world's."""
        return rotation_matrix(self.qpos[..., 3:7])

    @property
    def heading_rad(self) -> Float[Array, ""]:
        return heading_of(self.rotation)


class BodyState(FreeBody):
    """The state of a fly's body. Its trunk is the thorax."""

    load: Float[Array, ""]  # extra mass in the thorax, as a fraction of the fly's own mass

    @property
    def position_cm(self) -> Float[Array, "3"]:
        """The position of the thorax, in the world's frame."""
        return self.qpos[..., :3]

    @property
    def height_cm(self) -> Float[Array, ""]:
        return self.qpos[..., 2]

    def rotated(self, turn_rad: Float[Array, "3"]) -> "BodyState":
        """The fly rotated in place about an axis of its own frame, to perturb it or set it up."""
        quat = Rotation.from_quat(jnp.roll(self.qpos[3:7], -1)) * Rotation.from_rotvec(turn_rad)
        return self.replace(qpos=self.qpos.at[3:7].set(jnp.roll(quat.as_quat(), 1)))

    def pushed(self, cm_s: Float[Array, "3"], rad_s: Float[Array, "3"]) -> "BodyState":
        """The state after an impulse that adds these linear and angular velocities.

        `cm_s` is in the world's frame, and `rad_s` is in the thorax's.
        """
        return self.replace(qvel=self.qvel.at[:6].add(jnp.concatenate([cm_s, rad_s])))

    def moved_to(self, place_cm: Float[Array, "2"]) -> "BodyState":
        """The same state moved over another point of the floor, for setting up a trial."""
        return self.replace(qpos=self.qpos.at[:2].set(place_cm))

    def turned(self, angle_rad: Float[Array, ""]) -> "BodyState":
        """The same state turned about the world's vertical axis, for setting up a trial."""
        c, s = jnp.cos(angle_rad / 2), jnp.sin(angle_rad / 2)
        turn = rotation_matrix(jnp.array([c, 0, 0, s]))
        w, x, y, z = self.qpos[3:7]
        quat = jnp.array([c * w - s * z, c * x - s * y, c * y + s * x, c * z + s * w])
        return self.replace(
            qpos=self.qpos.at[:3].set(turn @ self.qpos[:3]).at[3:7].set(quat),
            qvel=self.qvel.at[:3].set(turn @ self.qvel[:3]),
        )


class Motion(struct.PyTreeNode):
    """What the body's sensors read at the start of each step of a tick."""

    com_cm: Float[Array, "step 3"]
    spin_rad_s: Float[Array, "step 3"]  # in the thorax's frame
    feet_down: Bool[Array, "step 6"]
    body_contact: Bool[Array, " step"]  # something other than a foot touches the floor or a solid
    probes: Any = None  # the sensors that a variant of the rig adds, averaged over each step
    bumps: Bool[Array, "step solid"] | None = None  # whether any part touches each of the `Solids`

    @classmethod
    def from_sensors(cls, sensors: Any, solids: int = 0) -> "Motion":
        """From a row for each step. With `solids`, the last sensors count contacts with each."""
        contacts, feet, further = sensors[:, 6], sensors[:, 7:SENSORS], sensors[:, SENSORS:]
        probes, bumps = further if further.size else None, None
        if solids:
            contacts, probes, bumps = contacts + further.sum(axis=1), None, further > 0
        touches = feet > 0, contacts > feet.sum(axis=1)
        return cls(sensors[:, :3], sensors[:, 3:6], *touches, probes, bumps)

    @property
    def grounded(self) -> Bool[Array, " step"]:
        return self.body_contact | self.feet_down.any(axis=1)

    @property
    def velocity_cm_s(self) -> Float[Array, "3"]:
        """The mean velocity of the centre of mass over the tick, in the world's frame."""
        return (self.com_cm[-1] - self.com_cm[0]) / (clock.TICK_S - clock.STEP_S)


def heading_of(rotation: Float[Array, "3 3"]) -> Float[Array, ""]:
    """The heading in radians. It is taken from the left axis, which stays level at any pitch."""
    return jnp.arctan2(-rotation[..., 0, 1], rotation[..., 1, 1])


def wrapped(angle_rad: Array) -> Array:
    """The same angle, wrapped to lie between -pi and pi."""
    return (angle_rad + jnp.pi) % (2 * jnp.pi) - jnp.pi


def rotation_matrix(quat: Float[Array, "4"]) -> Float[Array, "3 3"]:
    """The rotation of a scalar-first quaternion of any length."""
    if quat.ndim > 1:
        return jax.vmap(rotation_matrix)(quat)
    w, x, y, z = quat / jnp.linalg.norm(quat)
    return 2 * jnp.array(
        [
            [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
        ]
    )
