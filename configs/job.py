"""One job of a command: from its config to its typed settings and its run."""

import importlib
import logging
from typing import Any, TypeVar

import pydantic
from omegaconf import DictConfig, OmegaConf

from fly.errors import InputError
from fly.runs.compilation import cache_compilations
from fly.runs.folder import Run

Settings = TypeVar("Settings")


def run_job(name: str, config: DictConfig, line: str) -> None:
    """Run the `COMMAND` of the module `name`, as the command `line` asked."""
    logging.getLogger("fly").handlers = [logging.StreamHandler()]
    command = importlib.import_module(name).COMMAND
    cache_compilations()
    settings = parse(command.settings, config)
    command.main(settings, Run(name, settings, line))


def parse(schema: type[Settings], config: DictConfig) -> Settings:
    """Check every setting's type and range."""
    values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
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
