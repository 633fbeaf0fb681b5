"""Skills to train, a module each: `python -m train.takeoff`."""

from configs import process

process.begin(__name__)
