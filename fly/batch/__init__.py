"""Running many flies at once, either to the end of their trials or a tick at a time."""

from fly.batch.condition import Condition
from fly.batch.simulation import Simulation
from fly.batch.sweeps import Sweep, sweep, trace

__all__ = ["Condition", "Simulation", "Sweep", "sweep", "trace"]
