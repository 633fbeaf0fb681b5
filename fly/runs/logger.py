"""Where a run reports besides its folder: nowhere, or Weights & Biases."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fly.errors import InputError, require_choice

_EXACT_IN_JAVASCRIPT = 2**53


@dataclass(frozen=True)
class LoggerConfig:
    name: str = "none"
    project: str = "flyloop"
    entity: str | None = None
    mode: str | None = None  # None leaves it to WANDB_MODE

    def __post_init__(self) -> None:
        require_choice("logger", self.name, ("none", "wandb"))
        if self.mode is not None:
            require_choice("logger.mode", self.mode, ("online", "offline"))


class Logger:
    """Logs a run's config, curve, figures and summary, if it is set to."""

    def __init__(self, config: LoggerConfig, folder: Path, job: str, record: Mapping) -> None:
        self._run: Any = None
        if config.name == "none":
            return
        try:
            import wandb
        except ImportError:
            raise InputError("logger=wandb needs the package wandb: pip install wandb") from None
        try:
            self._run = wandb.init(
                project=config.project,
                entity=config.entity,
                mode=config.mode,  # type: ignore[arg-type]
                dir=folder,
                job_type=job,
                config=_ids_as_text(record),
            )
        except wandb.Error as error:
            raise InputError(f"W&B did not start: {error} Or use logger.mode=offline.") from None
        self._image = wandb.Image

    def point(self, step: int, values: Mapping[str, Any]) -> None:
        if self._run:
            self._run.log(dict(values), step=step)

    def figure(self, path: Path) -> None:
        if self._run:
            self._run.log({path.stem: self._image(str(path))}, commit=False)

    def finish(self, summary: Mapping[str, Any]) -> None:
        if self._run:
            self._run.summary.update(_ids_as_text(summary))
            self._run.finish()


def _ids_as_text(value: Any) -> Any:
    """A browser would round a FlyWire id to that of another neuron."""
    if isinstance(value, Mapping):
        return {key: _ids_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_ids_as_text(item) for item in value]
    return str(value) if isinstance(value, int) and value > _EXACT_IN_JAVASCRIPT else value
