"""MuJoCo's two fluid models in JAX, written from its documentation (Computation, Fluid forces).

MJX has only the inertia-box model, and silently applies it to wings too. Each `wrench` takes
velocities in the shape's own frame and returns the force and torque there.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

Vector = Float[Array, "3"]
_SECOND, _THIRD = np.array([2, 0, 1]), np.array([1, 2, 0])  # the other two axes of each


def _stokes(radius: Any, viscosity: float) -> tuple[Any, Any]:
    """A sphere's viscous drag for a unit of velocity, and for a unit of spin."""
    return 6 * np.pi * viscosity * radius, 8 * np.pi * viscosity * radius**3


def box_radii(mass: NDArray, inertia: NDArray) -> NDArray:
    """Half the edges of the boxes that have these masses and principal moments."""
    return np.sqrt(1.5 * (inertia.sum(axis=1, keepdims=True) - 2 * inertia) / mass[:, None])


def box_drag(radii: Any, density: float, viscosity: float) -> tuple[Any, Any, Any, Any]:
    """A box's two viscous coefficients, then its quadratic ones for moving and for turning."""
    second, third = radii[_SECOND], radii[_THIRD]
    quadratic = 2 * density * second * third, density / 2 * radii * (second**4 + third**4)
    return *_stokes(radii.mean(), viscosity), *quadratic


def box_wrench(
    radii: Vector, density: float, viscosity: float, v: Vector, w: Vector
) -> tuple[Vector, Vector]:
    """Drag on a segment's equivalent inertia box."""
    moving, turning, face, edge = box_drag(radii, density, viscosity)
    return -moving * v - face * jnp.abs(v) * v, -turning * w - edge * jnp.abs(w) * w


class Ellipsoid(NamedTuple):
    """The coefficients of an ellipsoid's added mass, drag, and Kutta and Magnus lift."""

    stokes: tuple[float, float]
    added_mass: NDArray
    added_inertia: NDArray
    faces: NDArray  # the area seen along each axis, as a fraction of the largest, squared
    # The coefficients of blunt drag, slender drag and Kutta lift, on the largest area.
    pressures: NDArray
    magnus: float
    resistance: NDArray  # the resistance to turning about each axis

    @classmethod
    def of(cls, radii: NDArray, fluid: NDArray, density: float, viscosity: float) -> "Ellipsoid":
        """Compute the coefficients. `fluid` is the geom's row of MuJoCo's `geom_fluid`."""
        _, blunt, slender, angular, kutta, magnus = fluid[:6]
        areas = np.pi * radii[_SECOND] * radii[_THIRD]
        swept = 8 / 15 * np.pi * radii * np.maximum(radii[_SECOND], radii[_THIRD]) ** 4
        return cls(
            _stokes(radii.mean(), viscosity),
            density * fluid[6:9],
            density * fluid[9:12],
            (areas / areas.max()) ** 2,
            density * areas.max() * np.array([blunt, slender, kutta]),
            magnus * density * 4 / 3 * np.pi * radii.prod(),
            density * (angular * swept + slender * (swept.max() - swept)),
        )

    def wrench(self, v: Vector, w: Vector) -> tuple[Vector, Vector]:
        momentum, (blunt, slender, kutta) = self.added_mass * v, self.pressures
        force = jnp.cross(momentum, w) + self.magnus * jnp.cross(w, v) - self.stokes[0] * v
        torque = jnp.cross(momentum, v) + jnp.cross(self.added_inertia * w, w)
        torque -= (self.stokes[1] + jnp.linalg.norm(self.resistance * w)) * w

        # The projected area goes as length^8 under a root, which underflows float32 on a thin wing.
        # So work with a unit velocity, and areas as fractions of the largest.
        speed = jnp.linalg.norm(v)
        along = jnp.where(speed > 1e-9, v / jnp.maximum(speed, 1e-9), 3**-0.5)
        normal = self.faces * along
        fraction = jnp.linalg.norm(normal) / jnp.sqrt(normal @ along)
        normal /= jnp.linalg.norm(normal)
        force -= (blunt * fraction + slender * (1 - fraction)) * speed * v
        force += kutta * fraction * (along @ normal) * jnp.cross(jnp.cross(normal, v), v)
        return force, torque
