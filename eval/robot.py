"""A connectome steers a robot to bananas, or works its servos. `python -m eval.robot`."""

from configs.command import Command, launch
from fly.experiments.robot.experiment import RobotExperiment

COMMAND = Command.of(RobotExperiment)

if __name__ == "__main__":
    launch("eval.robot")
