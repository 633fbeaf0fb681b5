"""Spiking neurons over a connectome, the kernels that step them, and interventions."""

from fly.brain.brain import Brain, BrainState, Spikes, make_brain
from fly.brain.interventions import Activate, Adaptation, Gap, Interventions, Scale, Sign
from fly.brain.lif import LIF
from fly.brain.requests import Change, Reset, Slots
from fly.brain.treatments import Treatments

__all__ = [
    "LIF",
    "Activate",
    "Adaptation",
    "Brain",
    "BrainState",
    "Change",
    "Gap",
    "Interventions",
    "Reset",
    "Scale",
    "Sign",
    "Slots",
    "Spikes",
    "Treatments",
    "make_brain",
]
