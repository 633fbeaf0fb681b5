"""The training commands, with a module for each skill, such as `python -m train.takeoff`."""

from configs import process

process.begin(__name__)
