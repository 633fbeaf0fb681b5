"""Spiking neurons over a connectome, the two kernels that step them, and interventions."""

from fly.brain.brain import Brain, BrainState, Spikes, make_brain
from fly.brain.interventions import Activate, Adaptation, Gap, Interventions, Scale, Sign
from fly.brain.lif import LIF

__all__ = [
    "LIF",
    "Activate",
    "Adaptation",
    "Brain",
    "BrainState",
    "Gap",
    "Interventions",
    "Scale",
    "Sign",
    "Spikes",
    "make_brain",
]
