"""A nerve cord's motor pools set the walk, or the wings' amplitude. `python -m eval.cord`."""

from configs.command import Command, launch
from fly.experiments.cord.motor_pools import CordExperiment

COMMAND = Command.of(CordExperiment)

if __name__ == "__main__":
    launch("eval.cord")
