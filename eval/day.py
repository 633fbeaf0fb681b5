"""Minutes in the lives of flies that walk, fly, eat and flee. `python -m eval.day`."""

from configs.command import Command, launch
from fly.experiments.foraging.day import DayExperiment

COMMAND = Command.of(DayExperiment)

if __name__ == "__main__":
    launch("eval.day")
