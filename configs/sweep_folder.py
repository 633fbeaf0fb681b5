"""Keeping Hydra from writing a sweep's files over those of an earlier run or sweep."""

import os
import sys
from pathlib import Path
from typing import Any

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from fly.text import printable


class GuardSweepFolder(Callback):
    """A Hydra callback that checks a sweep's folder before anything is written there.

    The jobs can't do this themselves, because Hydra writes multirun.yaml before any of them starts.
    """

    def __init__(self) -> None:
        self._earlier: tuple[Path, bytes] | None = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        """Refuse a folder that holds a run, or that holds a sweep which is not being resumed.

        It exits rather than raises, because Hydra would turn an exception into a warning and go on.
        """
        folder = Path(config.hydra.sweep.dir).absolute()
        file, requeued = folder / "multirun.yaml", os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
        if (folder / "config.yaml").exists() or (folder / "summary.json").exists():
            sys.exit(printable(f"error: {folder} already holds a run. Choose another out=."))
        if not file.exists():
            return
        if not (requeued if config.get("resume") is None else config.resume):
            remedy = "resume=true finishes it; or choose another out=."
            sys.exit(printable(f"error: {folder} already holds a sweep. {remedy}"))
        self._earlier = file, file.read_bytes()

    def on_job_start(self, config: DictConfig, **_: Any) -> None:
        """Restore multirun.yaml, so that a resumed sweep keeps the record of its first command."""
        if self._earlier is not None:
            self._earlier[0].write_bytes(self._earlier[1])
