"""Does a steady descending input make the legs' motor pools oscillate? `python -m eval.rhythm`."""

from configs.command import Command, launch
from fly.experiments.cord.rhythm import RhythmExperiment

COMMAND = Command.of(RhythmExperiment)

if __name__ == "__main__":
    launch("eval.rhythm")
