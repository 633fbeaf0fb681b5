"""Does the connectome steer a flying fly away from a collision? `python -m eval.saccade`."""

from configs.command import Command, launch
from fly.experiments.escape.saccade import SaccadeExperiment

COMMAND = Command.of(SaccadeExperiment)

if __name__ == "__main__":
    launch("eval.saccade")
