"""Skills to train, a module each: `python -m train.takeoff`."""

from configs.command import answer_help

answer_help()
