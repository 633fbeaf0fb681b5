"""Walls, a ceiling and obstacles, which stand still on the floor and stop a body."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray
from pydantic import TypeAdapter

from fly.body.model import CONTACT, COUNT
from fly.body.rig import LEGS
from fly.errors import Checked, InputError, OneOf, Range, require_range

MAX_OBSTACLES, LARGEST_CM = 32, 1000
# Only spheres meet the solids, since every kernel collides those in closed form. These two stand
# for the ellipsoids of the same names. The wings pass through.
HULL = "head", "thorax"
COLOURS = "grey", "red", "orange", "green", "blue"
_GEOM = mujoco.mjtGeom


@dataclass(frozen=True)
class Obstacle(Checked, group="obstacles"):
    """An upright cylinder, or with no height a sphere. It rests on the floor."""

    at_cm: Annotated[tuple[float, float], Range(-LARGEST_CM, LARGEST_CM)]
    radius_cm: Annotated[float, Range(0.1, LARGEST_CM)]
    height_cm: Annotated[float | None, Range(0.1, LARGEST_CM)] = None
    luminance: Annotated[float, Range(0, 1)] = 0.0  # for the eye, from black to white
    colour: Annotated[str, OneOf(COLOURS)] = "grey"  # for pictures

    @property
    def centre_cm(self) -> tuple[float, float, float]:
        return *self.at_cm, self.radius_cm if self.height_cm is None else self.height_cm / 2

    def distance_cm(self, points_cm: Any) -> Any:
        """From the surface to each point, and negative inside. It takes NumPy's or JAX's arrays."""
        xp = points_cm.__array_namespace__()
        x, y, z = (points_cm[..., axis] - at for axis, at in enumerate(self.centre_cm))
        if self.height_cm is None:
            return xp.sqrt(x * x + y * y + z * z) - self.radius_cm
        aside, above = xp.hypot(x, y) - self.radius_cm, abs(z) - self.height_cm / 2
        outside = xp.hypot(xp.maximum(aside, 0), xp.maximum(above, 0))
        return outside + xp.minimum(xp.maximum(aside, above), 0)


@dataclass(frozen=True)
class Solids:
    """All that a body can hit but the floor. The four walls are centred on the origin."""

    half_size_cm: tuple[float, float] | None = None
    ceiling_cm: float | None = None
    obstacles: tuple[Obstacle, ...] = ()
    wall_luminance: float = 0.0  # the mean of their texture, which is the floor's

    def __post_init__(self) -> None:
        require_range("The number of obstacles", len(self.obstacles), 0, MAX_OBSTACLES)
        for each in self.obstacles if self.half_size_cm else ():
            if (np.abs(each.at_cm) > self.half_size_cm).any():
                raise InputError(
                    f"The obstacle at {list(each.at_cm)} is outside the walls. Give other"
                    " `obstacles`, or [] for none."
                )

    def __len__(self) -> int:
        return len(self.planes) + len(self.obstacles)

    @property
    def planes(self) -> list[tuple[int, float]]:
        """The axis across each wall and the ceiling, and its place on that axis."""
        walls = enumerate(self.half_size_cm or ())
        ceiling = [] if self.ceiling_cm is None else [(2, self.ceiling_cm)]
        return [(axis, sign * half) for axis, half in walls for sign in (1, -1)] + ceiling

    def distances_cm(self, points_cm: Any) -> Any:
        """From each point to each of the planes and then the obstacles, along a last axis."""
        planes = [abs(at) - np.sign(at) * points_cm[..., axis] for axis, at in self.planes]
        others = [each.distance_cm(points_cm) for each in self.obstacles]
        return points_cm.__array_namespace__().stack(planes + others, axis=-1)

    def clearances_cm(self, places_cm: Any) -> Any:
        """From places on the floor to the nearest wall or obstacle, as seen from above."""
        xp, (x, y) = places_cm.__array_namespace__(), (places_cm[..., axis] for axis in range(2))
        walls = [abs(at) - np.sign(at) * (x, y)[axis] for axis, at in self.planes if axis < 2]
        others = [xp.hypot(x - a.at_cm[0], y - a.at_cm[1]) - a.radius_cm for a in self.obstacles]
        return xp.stack([x * 0 + LARGEST_CM, *walls, *others]).min(axis=0)

    def free_place(
        self, key: PRNGKeyArray, half_size_cm: Sequence[float], clear_cm: float
    ) -> Float[Array, "2"]:
        """A random place in this rectangle, so far from every solid or else as far as is found."""
        drawn_cm = jax.random.uniform(key, (128, 2), minval=-1) * np.array([half_size_cm])
        return drawn_cm[jnp.argmax(jnp.minimum(self.clearances_cm(drawn_cm), clear_cm))]

    def require_room(self, name: str, half_size_cm: Sequence[float]) -> None:
        """Refuse obstacles among which `free_place` could fail."""
        across_cm = np.linspace(-1, 1, 41) * np.array(half_size_cm)[:, None]
        if (self.clearances_cm(np.stack(np.meshgrid(*across_cm), axis=-1)) > 0.5).mean() < 0.2:
            raise InputError(f"{name} leave under a fifth of the floor free.")

    def to_json(self) -> str:
        return TypeAdapter(Solids).dump_json(self).decode()

    @staticmethod
    def from_json(text: str) -> "Solids":
        return TypeAdapter(Solids).validate_json(text)

    def add_to(self, spec: mujoco.MjSpec) -> None:
        """Put them in the rig's model, each with a sensor that counts its contacts."""
        apart: dict[str, Any] = {"contype": 0, "conaffinity": 0}
        geoms = [
            spec.worldbody.add_geom(
                type=_GEOM.mjGEOM_PLANE,
                size=(0, 0, 1),
                pos=at * np.eye(3)[axis],
                zaxis=-at * np.eye(3)[axis],
                **apart,
            )
            for axis, at in self.planes
        ]
        for each in self.obstacles:
            kind = _GEOM.mjGEOM_SPHERE if each.height_cm is None else _GEOM.mjGEOM_CYLINDER
            size = each.radius_cm, each.centre_cm[2], 0
            geoms += [spec.worldbody.add_geom(type=kind, size=size, pos=each.centre_cm, **apart)]
        for part in map(spec.geom, HULL):
            shape = {"size": [max(part.size)] * 3, "pos": part.pos}
            spec.body("thorax").add_geom(name=f"{part.name}_hull", **shape, **apart)
        # Only the feet grip. The rest slides along a solid.
        dimensions = {**{f"{x}_hull": 1 for x in HULL}, "abdomen_7": 1}
        dimensions |= {f"foot_{leg}": 3 for leg in LEGS}
        for index, geom in enumerate(geoms):
            geom.name = f"solid_{index}"
            for name, condim in dimensions.items():
                spec.add_pair(geomname1=geom.name, geomname2=name, condim=condim, **CONTACT)
            own = {"objtype": mujoco.mjtObj.mjOBJ_GEOM, "objname": geom.name}
            spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=COUNT, **own)


NO_SOLIDS = Solids()
