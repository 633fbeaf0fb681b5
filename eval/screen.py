"""Activate or silence each of many cell types, and rank the effects. `python -m eval.screen`."""

from configs.command import Command, launch
from fly.experiments.screen.screen import screen
from fly.experiments.screen.settings import ScreenSettings

COMMAND = Command(ScreenSettings, screen, ["screen.parquet", "screen.png"])

if __name__ == "__main__":
    launch("eval.screen")
