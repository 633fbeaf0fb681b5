"""The graph and its annotations, where it comes from, and how to pick neurons from it."""

from fly.connectome.graph import Connectome
from fly.connectome.selectors import select
from fly.connectome.sources import load_connectome

__all__ = ["Connectome", "load_connectome", "select"]
