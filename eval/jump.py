"""How far do the jump muscles alone throw a fly? `python -m eval.jump`."""

from configs.command import Command, launch
from fly.experiments.cord.jump import JumpExperiment

COMMAND = Command.of(JumpExperiment)

if __name__ == "__main__":
    launch("eval.jump")
