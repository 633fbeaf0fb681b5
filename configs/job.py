"""One job of a command: from its config to its typed settings and its run."""

import contextlib
import importlib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import pydantic
from omegaconf import DictConfig, OmegaConf

from configs import process
from configs.command import Command
from configs.models import with_model
from fly.batch.compilation import cache_compilations
from fly.errors import InputError
from fly.runs import Run, say
from fly.runs.cautions import warn_on_the_terminal
from fly.runs.folder import is_finished
from fly.runs.record import Record, recorded_chunk
from fly.text import as_typed

Settings = TypeVar("Settings")


def run_job(name: str, config: DictConfig, line: str, sweep: str | None = None) -> None:
    """Run the `COMMAND` of the module `name`, as the command `line` asked."""
    jax.config.update("jax_enable_x64", False)  # whatever JAX_ENABLE_X64 says
    command = command_of(name)
    warn_on_the_terminal()
    cache_compilations()
    settings: Any = parse(command.schema(config), config, shlex.split(line))
    perform(name, command, settings, line, sweep)


def command_of(name: str) -> Command:
    try:
        return importlib.import_module(name).COMMAND
    except (ModuleNotFoundError, AttributeError) as error:
        raise InputError(f"The command {name} can't be loaded: {error}.") from None


def perform(
    name: str, command: Command, settings: Any, line: str, sweep: str | None = None
) -> None:
    """Run a command with its checked settings, unless its folder already holds the finished run."""
    with contextlib.closing(Run(name, settings, line, sweep, command.files)) as run:
        if is_finished(run.folder):
            say(f"{run.folder} is finished already.")
            return
        out = as_typed("out", run.folder)
        if sweep is None:
            process.advice = f"If the run had begun, {out} resume=true finishes it."
        try:
            command.main(run.settings, run)
        except OSError as error:
            if not (run.folder / "config.yaml").is_file():
                raise
            remedy = f"Once that is mended, {out} resume=true finishes the run."
            raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None


@contextlib.contextmanager
def as_recorded(record: Record, **changes: Any) -> Iterator[tuple[Command, Any]]:
    """Yield a stored run's command and settings, from the directory that the run was made in."""
    command, directory = command_of(record["experiment"]), Path(record["directory"])
    with contextlib.chdir(directory if directory.is_dir() else Path.cwd()):
        chunk = {"chunk": recorded_chunk(record) or record["config"]["chunk"]}
        values = record["config"] | chunk | changes
        yield command, checked(command.schema(values), values)


def parse(schema: type[Settings], config: DictConfig, overrides: Sequence[str] = ()) -> Settings:
    """The settings of this config. A model does not replace what the `overrides` have set."""
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    return checked(schema, with_model(schema, values, overrides))


def checked(schema: type[Settings], values: Mapping[str, Any]) -> Settings:
    """Build the settings from plain values, checking the type and the range of each."""
    # Numbers are accepted as text, so that out=2025 names a folder.
    lenient = pydantic.ConfigDict(coerce_numbers_to_str=True, extra="forbid")
    adapter = pydantic.TypeAdapter(list[schema], config=lenient)  # type: ignore[valid-type]
    # Pydantic would accept a boolean as the number 0 or 1. So a first pass turns booleans into
    # words, which fail wherever a number is wanted.
    try:
        adapter.validate_python([_booleans_as_words(values)])
    except pydantic.ValidationError as error:
        for problem in error.errors():
            if problem["type"].endswith("_parsing") and problem["input"] in ("true", "false"):
                raise InputError(_explain({**problem, "msg": "this takes a number"})) from None
    try:
        return adapter.validate_python([values])[0]
    except pydantic.ValidationError as error:
        raise InputError(_explain(error.errors()[0])) from None


def _booleans_as_words(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _booleans_as_words(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_booleans_as_words(each) for each in value]
    return str(value).lower() if isinstance(value, bool) else value


def _explain(problem: Any) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    key = ".".join(part for part in problem["loc"] if isinstance(part, str) and part[:1] != "<")
    if problem["type"] == "unexpected_keyword_argument":
        return f"There is no setting {key}."
    if problem["type"] == "missing":
        return f"{key} must be set too."
    return f"{key}={problem['input']}: {problem['msg']}."
