"""One job of a command: from its config to its typed settings and its run."""

import contextlib
import importlib
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from omegaconf import DictConfig, OmegaConf

from configs.command import Command
from fly.errors import InputError
from fly.runs.compilation import cache_compilations
from fly.runs.console import say
from fly.runs.folder import Run, is_finished
from fly.runs.record import Record

Settings = TypeVar("Settings")


def run_job(name: str, config: DictConfig, line: str, sweep: str | None = None) -> None:
    """Run the `COMMAND` of the module `name`, as the command `line` asked."""
    logging.getLogger("fly").handlers = [logging.StreamHandler()]
    command = command_of(name)
    cache_compilations()
    perform(name, command, parse(command.settings, config), line, sweep)


def command_of(name: str) -> Command:
    try:
        return importlib.import_module(name).COMMAND
    except (ModuleNotFoundError, AttributeError) as error:
        raise InputError(f"The command {name} can't be loaded: {error}.") from None


def perform(
    name: str, command: Command, settings: Any, line: str, sweep: str | None = None
) -> None:
    with contextlib.closing(Run(name, settings, line, sweep)) as run:
        if is_finished(run.folder):
            say(f"{run.folder} is finished already.")
            return
        try:
            command.main(run.settings, run)
        except OSError as error:
            if not (run.folder / "config.yaml").is_file():
                raise
            remedy = f"Once that is mended, out={run.folder} resume=true finishes the run."
            raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None


@contextlib.contextmanager
def as_recorded(record: Record, **changes: Any) -> Iterator[tuple[Command, Any]]:
    """A stored run's command and settings, in the directory that its paths are relative to."""
    command, directory = command_of(record["experiment"]), Path(record["directory"])
    with contextlib.chdir(directory if directory.is_dir() else Path.cwd()):
        yield command, checked(command.settings, record["config"] | changes)


def parse(schema: type[Settings], config: DictConfig) -> Settings:
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return checked(schema, values)


def checked(schema: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Check every setting's type and range."""
    lenient = pydantic.ConfigDict(coerce_numbers_to_str=True, extra="forbid")  # out=2025
    try:
        return pydantic.TypeAdapter(list[schema], config=lenient).validate_python([values])[0]  # type: ignore[valid-type]
    except pydantic.ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def _explain(problem: Any) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "unexpected_keyword_argument":
        return f"There is no setting {key}."
    if problem["type"] == "missing":
        return f"{key} must be set too."
    return f"{key}={problem['input']}: {problem['msg']}."
