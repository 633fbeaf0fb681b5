"""What experiments ask of the neurons that have a role."""

import numpy as np
from numpy.typing import NDArray

from fly.connectome.graph import Connectome
from fly.connectome.selectors import select
from fly.errors import InputError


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
