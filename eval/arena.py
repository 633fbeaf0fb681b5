"""A circuit of rate populations flies a point past a sphere. `python -m eval.arena`."""

from configs.command import Command, launch
from fly.experiments.arena.experiment import ArenaExperiment

COMMAND = Command.of(ArenaExperiment)

if __name__ == "__main__":
    launch("eval.arena")
