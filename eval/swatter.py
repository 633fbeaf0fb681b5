"""Can you swat a fly whose connectome decides when to jump? `python -m eval.swatter`."""

from configs.command import Command, launch
from fly.experiments.escape.swatter import SwatterExperiment

COMMAND = Command.of(SwatterExperiment)

if __name__ == "__main__":
    launch("eval.swatter")
