"""Drive some neurons and see which others fire. `python -m eval.activate`."""

from configs.command import Command, launch
from fly.experiments.activation.dose_response import FILES, activate
from fly.experiments.activation.stimuli import ActivateSettings

COMMAND = Command(ActivateSettings, activate, FILES)

if __name__ == "__main__":
    launch("eval.activate")
