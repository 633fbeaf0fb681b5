"""The closed loop of senses, brain, decoder and body, and the trials that run in it."""

from fly.loop.category import Category
from fly.loop.controls import CONTROLS, Controls
from fly.loop.latency import Latency
from fly.loop.loop import Loop
from fly.loop.samples import Samples
from fly.loop.state import FlyState
from fly.loop.trial import Over, Result, Trial
from fly.loop.variants import Variant
from fly.loop.world import Start, Steady, Time, World

__all__ = [
    "CONTROLS", "Category", "Controls", "FlyState", "Latency", "Loop", "Over", "Result", "Samples",
    "Start", "Steady", "Time", "Trial", "Variant", "World",
]  # fmt: skip
