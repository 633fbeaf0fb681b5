"""Does the brain return to rest after a stimulus? `python -m eval.calm`."""

from configs.command import Command, launch
from fly.experiments.activation.calm import CalmSettings, check_calm

COMMAND = Command(CalmSettings, check_calm, ["sustaining.parquet", "calm.png"])

if __name__ == "__main__":
    launch("eval.calm")
