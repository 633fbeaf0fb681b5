"""One job of a command: from its config to its typed settings and its run."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import pydantic
from omegaconf import DictConfig, OmegaConf

from fly.base import code
from fly.base.text import as_typed
from fly.batch.compilation import cache_compilations
from fly.cli import process
from fly.cli.catalogue import command_of
from fly.cli.models import with_model
from fly.cli.overrides import overrides_of, typed_in
from fly.errors import InputError
from fly.runs import Run, say
from fly.runs.cautions import warn_on_the_terminal
from fly.runs.folder import AlreadyFinishedError
from fly.runs.migrations import CHANGED_DEFAULTS, EARLIER_CHOICES
from fly.runs.record import (
    FORMAT_VERSION,
    MAY_DIFFER,
    is_part_of,
    read_record,
    recorded_chunk,
)
from fly.runs.stored import StoredRun

Settings = TypeVar("Settings")


def run_job(
    name: str, config: DictConfig, overrides: Sequence[str], sweep: str | None = None
) -> None:
    """Run a command with the config that Hydra has made of these overrides."""
    jax.config.update("jax_enable_x64", False)  # whatever JAX_ENABLE_X64 says
    warn_on_the_terminal()
    cache_compilations()
    settings: Any = parse(command_of(name).schema(config), config, overrides)
    if sweep is None:
        out = as_typed("out", Path(settings.out).expanduser())
        process.advice = f"If the run had begun, {out} resume=true finishes it."
    perform(name, settings, overrides, sweep)


def perform(
    name: str,
    settings: Any,
    overrides: Sequence[str],
    sweep: str | None = None,
    again: bool = False,
) -> None:
    """Run a command with its checked settings, unless its folder already holds the finished run.

    A stored run that is made `again` may have settings with no effect, which its release took.
    """
    command, line = command_of(name), shlex.join(["python", "-m", name, *overrides])
    run = Run(name, settings, line, sweep, command.files, typed_in(overrides), lenient=again)
    with contextlib.closing(run):
        run.refuse_unused(settings.unused())
        out = as_typed("out", run.folder)
        try:
            command.main(run.settings, run)
        except AlreadyFinishedError:
            say(f"{run.folder} is finished already.")
        except OSError as error:
            if not (run.folder / "config.yaml").is_file():
                raise
            remedy = f"Once that is mended, {out} resume=true finishes the run."
            raise InputError(f"{str(error).rstrip('.')}. {remedy}") from None


@contextlib.contextmanager
def as_recorded(stored: StoredRun, modules: Sequence[str], **changes: Any) -> Iterator[Any]:
    """Yield a stored run's settings, from the directory that the run was made in.

    The folder may be anyone's, so of the modules that it names only the `modules` are imported.
    """
    with code.importing_only(modules):
        command = command_of(stored.record["experiment"])
        chunk = {"chunk": recorded_chunk(stored.record) or stored.config["chunk"]}
        values: dict[str, Any] = stored.config | chunk | {"logger": {}} | changes
        with stored.directory():
            yield checked(command.schema(values), values)


def parse(schema: type[Settings], config: DictConfig, overrides: Sequence[str] = ()) -> Settings:
    """The settings of this config. A model does not replace what the `overrides` have set."""
    values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    typed = typed_in(overrides)
    return checked(schema, _with_earlier_defaults(with_model(schema, values, [*typed]), typed))


def _with_earlier_defaults(values: dict[str, Any], typed: dict[str, str]) -> dict[str, Any]:
    """A command's settings. If it repeats that of an earlier release's run, they are the run's own.

    The defaults have changed since, and the run could not be resumed under today's.
    """
    folder = Path(str(values.get("out"))).expanduser()
    if values.get("resume") is False or not (folder / "config.yaml").is_file():
        return values
    old = read_record(folder)
    now, then = (
        {text for key, text in each.items() if not is_part_of(key, MAY_DIFFER)} - EARLIER_CHOICES
        for each in (typed, typed_in(overrides_of(old["command"])))
    )
    if (old["format_version"] == FORMAT_VERSION and "predates" not in old) or now != then:
        return values
    return values | {x: old["config"][x] for x in CHANGED_DEFAULTS if x in old["config"]}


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
