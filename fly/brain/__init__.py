"""Spiking neurons over a connectome, and the two kernels that step them."""

from fly.brain.brain import Brain, BrainState, Spikes, make_brain
from fly.brain.lif import LIF

__all__ = ["LIF", "Brain", "BrainState", "Spikes", "make_brain"]
