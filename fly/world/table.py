"""A table with drops of food. Each fly has a table of its own."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from fly import clock
from fly.errors import InputError, require_choice, require_range
from fly.world.volume import Volume, units

TASTES = "sweet", "bitter"  # a bitter food is sugar with a bitter compound in it
DROP_HEIGHT_CM = 0.1  # the mouth of a fly that stands in a drop touches it, even when retracted
MARGIN_CM = 4.0  # from the edge, of a random place
MAX_FOODS = 64


@dataclass(frozen=True)
class Table:
    """The size and the places are those of "A Fly's Day"."""

    half_size_cm: tuple[float, float] = (34, 22)
    foods_cm: tuple[tuple[float, float], ...] = ((-18, 6), (18, -15), (-27, -12), (8, 18))
    tastes: tuple[str, ...] = ("sweet", "bitter", "sweet", "bitter")
    shuffle_tastes: bool = True  # among the places, for each fly
    radius_cm: float = 0.45
    volume_ul: float = 0.6
    odour_reach_cm: float = 10.0  # a food's odour falls by a factor of e over this
    light: float = 0.65
    refill_every_s: float | None = None
    move_every_s: float | None = None  # to random places; it refills nothing

    def __post_init__(self) -> None:
        for half_cm in self.half_size_cm:
            require_range("table.half_size_cm", half_cm, MARGIN_CM + 1, 1000)
        require_range("The number of table.foods_cm", len(self.foods_cm), 1, MAX_FOODS)
        if len(self.tastes) != len(self.foods_cm):
            raise InputError(f"table.tastes needs one for each of the {len(self.foods_cm)} foods.")
        for taste, place in zip(self.tastes, self.foods_cm, strict=True):
            require_choice("A taste", taste, TASTES)
            if not (np.abs(place) <= self.half_size_cm).all():
                raise InputError(f"The food at {list(place)} in table.foods_cm is off the table.")
        require_range("table.radius_cm", self.radius_cm, 0.05, 100)
        require_range("table.volume_ul", self.volume_ul, 0, 50)
        require_range("table.odour_reach_cm", self.odour_reach_cm, 0.1, 1000)
        require_range("table.light", self.light, 0, 1)
        for name in ("refill_every_s", "move_every_s"):
            if (time_s := getattr(self, name)) is not None:
                require_range(f"table.{name}", time_s, 0.01, 1_000_000)

    def holds(self, point_cm: Float[Array, " axis"]) -> Bool[Array, ""]:
        return (jnp.abs(point_cm[:2]) <= np.array(self.half_size_cm)).all()

    def random_place(self, key: PRNGKeyArray) -> Float[Array, "2"]:
        return jax.random.uniform(key, (2,), minval=-1) * (np.array(self.half_size_cm) - MARGIN_CM)

    def lay(self, key: PRNGKeyArray) -> "Foods":
        bitter = jnp.array([taste == "bitter" for taste in self.tastes])
        bitter = jax.random.permutation(key, bitter) if self.shuffle_tastes else bitter
        full = jnp.full(len(bitter), units(self.volume_ul))
        return Foods(jnp.float32(self.foods_cm), bitter, full, full)

    def tend(self, foods: "Foods", tick: Int[Array, ""], key: PRNGKeyArray) -> "Foods":
        """Refill and move them, if it is time."""
        if self.refill_every_s:
            due = tick % clock.ticks_covering(self.refill_every_s) == 0
            added = due * (units(self.volume_ul) - foods.left)
            foods = foods.replace(left=foods.left + added, supplied=foods.supplied + added)
        if self.move_every_s:
            due = tick % clock.ticks_covering(self.move_every_s) == 0
            places_cm = jax.vmap(self.random_place)(jax.random.split(key, len(self.tastes)))
            foods = foods.replace(places_cm=jnp.where(due, places_cm, foods.places_cm))
        return foods

    def odour(self, foods: "Foods", point_cm: Float[Array, "3"]) -> Float[Array, ""]:
        """1 at a lone food. Both tastes smell alike, and a food that is gone has no smell."""
        distances_cm = jnp.hypot(foods.distances_cm(point_cm), point_cm[2])
        return (jnp.exp(-distances_cm / self.odour_reach_cm) * (foods.left > 0)).sum()

    def touched(self, foods: "Foods", mouth_cm: Float[Array, "3"]) -> Bool[Array, " food"]:
        """Of drops that overlap, only the first."""
        inside = (foods.distances_cm(mouth_cm) < self.radius_cm) & (mouth_cm[2] < DROP_HEIGHT_CM)
        inside &= foods.left > 0
        return inside & (jnp.cumsum(inside) == 1)


class Foods(struct.PyTreeNode):
    places_cm: Float[Array, "food 2"]
    bitter: Bool[Array, " food"]
    left: Volume
    supplied: Volume  # at first, and in refills

    def distances_cm(self, point_cm: Float[Array, " axis"]) -> Float[Array, " food"]:
        """Along the table."""
        return jnp.linalg.norm(self.places_cm - point_cm[None, :2], axis=1)
