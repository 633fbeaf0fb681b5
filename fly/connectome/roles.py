"""Roles: the names by which experiments ask for neurons, whatever the connectome calls them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from fly.connectome.graph import Connectome, Selector
from fly.connectome.selectors import select
from fly.errors import InputError

FLYWIRE_ROLES: Mapping[str, Selector] = {
    "looming": ["LC4", "LPLC1", "LPLC2", "LPLC4"],
    "looming_size": "LPLC2",
    "escape": ["DNp01", "DNp04", "DNp11"],
    "giant_fiber": "DNp01",
    "saccade": "DNp03",
    "walk": "DNg97",
    "sugar": "shiu_group:sugar",
    "proboscis": "CB0701",
}


def has_role(connectome: Connectome, neurons: NDArray[np.intp], role: str) -> NDArray[np.bool_]:
    """Which of `neurons` have a role that marks part of another. Set to None, it marks none."""
    if connectome.roles.get(role) is None:
        return np.zeros(len(neurons), bool)
    try:
        return np.isin(neurons, select(connectome, f"role:{role}"))
    except InputError as error:
        raise InputError(f"{error} To do without this role, set it to null.") from None


def sides_of(connectome: Connectome, neurons: NDArray[np.intp], group: str) -> NDArray[np.int32]:
    """0 for each left neuron and 1 for each right one."""
    sides = connectome.annotation("side")[neurons]
    if (unsided := (sides != "left") & (sides != "right")).any():
        raise InputError(
            f"Each neuron of {group} needs the `side` left or right, and"
            f" {connectome.ids[neurons[unsided][0]]} has {sides[unsided][0] or 'none'}."
        )
    return (sides == "right").astype(np.int32)
