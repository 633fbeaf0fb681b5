"""How many flies reach food, and how fast? `python -m eval.forage`."""

from configs.command import Command, launch
from fly.experiments.foraging.forage import ForageExperiment

COMMAND = Command.of(ForageExperiment)

if __name__ == "__main__":
    launch("eval.forage")
