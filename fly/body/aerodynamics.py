"""MuJoCo's two fluid models in JAX, written from its documentation (Computation, Fluid forces).

MJX has only the inertia-box model, and silently applies it to wings too. Each function takes
velocities in the shape's own frame and returns the force and torque there.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

Vector = Float[Array, "3"]


def _stokes(radius: Array | float, viscosity: float, v: Vector, w: Vector) -> tuple[Vector, Vector]:
    return -6 * np.pi * viscosity * radius * v, -8 * np.pi * viscosity * radius**3 * w


def box_radii(mass: NDArray, inertia: NDArray) -> NDArray:
    """Half the edges of the boxes that have these masses and principal moments."""
    return np.sqrt(1.5 * (inertia.sum(axis=1, keepdims=True) - 2 * inertia) / mass[:, None])


def box_wrench(
    radii: Vector, density: float, viscosity: float, v: Vector, w: Vector
) -> tuple[Vector, Vector]:
    """Drag on a segment's equivalent inertia box."""
    second, third = jnp.roll(radii, 1), jnp.roll(radii, 2)
    force, torque = _stokes(radii.mean(), viscosity, v, w)
    force -= 2 * density * second * third * jnp.abs(v) * v
    torque -= density / 2 * radii * (second**4 + third**4) * jnp.abs(w) * w
    return force, torque


def ellipsoid_wrench(
    radii: NDArray, fluid: NDArray, density: float, viscosity: float, v: Vector, w: Vector
) -> tuple[Vector, Vector]:
    """Added mass, drag, and Kutta and Magnus lift. `fluid` is the geom's row of `geom_fluid`."""
    _, blunt, slender, angular, kutta, magnus = fluid[:6]
    second, third = np.roll(radii, 1), np.roll(radii, 2)

    momentum, angular_momentum = density * fluid[6:9] * v, density * fluid[9:12] * w
    force, torque = _stokes(radii.mean(), viscosity, v, w)
    force += jnp.cross(momentum, w)
    torque += jnp.cross(momentum, v) + jnp.cross(angular_momentum, w)

    # The projected area goes as length^8 under a root, which underflows float32 on a thin wing.
    # So work with a unit velocity, and areas as shares of the largest.
    largest = (second * third).max()
    speed = jnp.linalg.norm(v)
    along = jnp.where(speed > 1e-9, v / jnp.maximum(speed, 1e-9), 3**-0.5)
    normal = (second * third / largest) ** 2 * along
    share = jnp.linalg.norm(normal) / jnp.sqrt(normal @ along)
    normal /= jnp.linalg.norm(normal)
    pressure = density * np.pi * largest
    force -= pressure * (blunt * share + slender * (1 - share)) * speed * v
    force += pressure * kutta * share * (along @ normal) * jnp.cross(jnp.cross(normal, v), v)
    force += magnus * density * 4 / 3 * np.pi * radii.prod() * jnp.cross(w, v)

    swept = 8 / 15 * np.pi * radii * np.maximum(second, third) ** 4
    resistance = angular * swept + slender * (swept.max() - swept)
    torque -= density * jnp.linalg.norm(resistance * w) * w
    return force, torque
