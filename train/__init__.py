"""Skills to train, a module each: `python -m train.takeoff`."""
