"""The senses of a fly on a table, and the commands that stand in for what its brain can't do.

Every gain is engineered.
"""

import dataclasses
import logging
from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Bool, Float

from fly.brain.poisson import MAX_RATE_HZ
from fly.connectome import Connectome, select
from fly.connectome.roles import can_select, sided
from fly.errors import require_range
from fly.parts import Input
from fly.senses.channels import Channels
from fly.senses.looming import Eye, EyeConfig

log = logging.getLogger(__name__)

# The role that each sense drives, by tuning.
ROLES = {
    "looming": {"growth": "looming"},
    "odour": {"odour": "food_odour"},
    "taste": {"sugar": "sugar", "bitter": "bitter"},
    "light": {"light": "light"},
    "touch": {"touch": "leg_touch"},
    "wing": {"wing": "wing_sense"},
    "haltere": {"haltere": "haltere_sense"},
}
COMMANDS = {"go": "p9", "bearing": "steer", "far": "flight"}
ONE_SIDED = {"odour", "touch", "wing", "haltere", "bearing"}  # the rate depends on the cell's side
Sides = Float[Array, "side=2"]


@dataclass(frozen=True)
class SenseConfig:
    """A sense that is None is on as far as the connectome has its roles."""

    looming: bool | None = None
    odour: bool | None = None
    taste: bool | None = None
    light: bool | None = None
    touch: bool | None = None
    wing: bool | None = None
    haltere: bool | None = None
    odour_hz: float = 30.0  # at a food
    # The antennae are 0.3 mm apart, and their samples differ by under 0.3 %. This multiplies that.
    odour_contrast: float = 500.0
    taste_hz: float = 150.0
    light_hz: float = 20.0
    touch_hz: float = 50.0  # with all of a side's feet down
    wing_hz: float = 100.0  # at the amplitude of a hover
    haltere_hz: float = 100.0  # while the wings beat; a yaw moves it from one side to the other...
    haltere_full_rad_s: float = 20.0  # ...all of it at this speed
    go_hz: float = 150.0  # to the role p9, while there is a goal
    bearing_hz: float = 200.0  # to the role steer, on the goal's side...
    bearing_full_rad: float = 0.8  # ...from this bearing on
    far_hz: float = 100.0  # to the role flight, while the goal is far

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name.endswith("_hz"):
                require_range(f"senses.{name}", value, 0, MAX_RATE_HZ / 2)
        for name in ("haltere_full_rad_s", "bearing_full_rad"):
            require_range(f"senses.{name}", getattr(self, name), 0.001, 1000)
        require_range("senses.odour_contrast", self.odour_contrast, 0, 1_000_000)

    def roles_in(self, connectome: Connectome) -> dict[str, dict[str, str]]:
        """For each sense that is on, its roles by tuning. A missing one turns off only itself."""
        found, unknown = {}, []
        for sense, roles in ROLES.items():
            if (wish := getattr(self, sense)) is None:
                unknown += [x for x in roles.values() if connectome.roles.get(x) is None]
                roles = {
                    name: role
                    for name, role in roles.items()
                    if role not in unknown and can_select(connectome, f"role:{role}", "A sense")
                }
            if roles and wish is not False:
                found[sense] = roles
        if unknown:
            message = "No neurons of %s are known for these roles, so they get no input: %s."
            log.warning(message, connectome.name, ", ".join(unknown))
        return found

    def smell(self, odours: Sides) -> Sides:
        contrast = (odours[0] - odours[1]) / jnp.maximum(odours.sum(), 1e-30)
        level = jnp.minimum(odours.mean(), 1)
        return self.odour_hz * level * _opposed(self.odour_contrast * contrast)

    def feet(self, feet_down: Bool[Array, "6"]) -> Sides:
        return self.touch_hz * feet_down.reshape(2, -1).mean(axis=1)

    def halteres(self, beating: Bool[Array, ""], yaw_rad_s: Float[Array, ""]) -> Sides:
        return self.haltere_hz * beating * _opposed(yaw_rad_s / self.haltere_full_rad_s)

    def bearing(self, to_left_rad: Float[Array, ""]) -> Sides:
        share = jnp.array([1, -1]) * to_left_rad / self.bearing_full_rad
        return self.bearing_hz * jnp.clip(share, 0, 1)


def _opposed(to_left: Array) -> Sides:
    return 1 + jnp.array([1, -1]) * jnp.clip(to_left, -1, 1)


class Surroundings(Channels):
    eye: Eye | None
    on: tuple[str, ...] = struct.field(pytree_node=False)  # the senses
    config: SenseConfig = struct.field(pytree_node=False)

    @classmethod
    def build(
        cls,
        connectome: Connectome,
        config: SenseConfig | None = None,
        eye: EyeConfig | None = None,
        flies: bool = True,
    ) -> "Surroundings":
        """A fly that never `flies` needs no role for that command."""
        config = config or SenseConfig()
        on = config.roles_in(connectome)
        roles = {name: role for own in on.values() for name, role in own.items()}
        roles |= {name: role for name, role in COMMANDS.items() if flies or name != "far"}
        groups = {name: select(connectome, f"role:{role}") for name, role in roles.items()}
        for name in groups.keys() & ONE_SIDED:
            groups[name] = sided(connectome, groups[name], f"the role {roles[name]}")
        seeing = Eye.build(connectome, eye or EyeConfig()) if "looming" in on else None
        if seeing is not None:
            del groups["growth"]
            cells, by_size = np.asarray(seeing.neurons), np.asarray(seeing.size_tuned)
            groups = {"growth": cells[~by_size], "size": cells[by_size], **groups}
        channels = Channels.of(connectome, groups, COMMANDS)
        parts = {x.name: getattr(channels, x.name) for x in dataclasses.fields(channels)}
        return cls(**parts, eye=seeing, on=tuple(on), config=config)

    def stacked(self, rates_hz: Mapping[str, ArrayLike]) -> Input:
        """The input from these rates by tuning, each for both sides or one for each."""
        return jnp.array([jnp.broadcast_to(jnp.float32(rates_hz[x]), 2) for x in self.tunings])
