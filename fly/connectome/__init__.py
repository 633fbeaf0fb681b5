"""The graph and its annotations, where it comes from, and how to pick neurons from it."""

from fly.connectome.graph import Connectome
from fly.connectome.roles import can_select, has_role, sided, sides_of, warn_of_unlike_twins
from fly.connectome.selectors import required, select, terms_of
from fly.connectome.sources import load_connectome

__all__ = [
    "Connectome", "can_select", "has_role", "load_connectome", "required", "select", "sided",
    "sides_of", "terms_of", "warn_of_unlike_twins",
]  # fmt: skip
