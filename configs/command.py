"""Running a command under Hydra."""

import logging
import shlex
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import hydra
import pydantic
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fly.connectome.roles import ROLES
from fly.errors import InputError
from fly.runs.folder import Run
from fly.runs.settings import RunSettings

Settings = TypeVar("Settings", bound=RunSettings)


def launch(name: str, schema: type[Settings], main: Callable[[Settings, Run], None]) -> None:
    """Run `main` with the config of the module `name`. A user's mistake ends in one message."""
    logging.getLogger("fly").addHandler(logging.StreamHandler())
    for source, roles in ROLES.items():
        ConfigStore.instance().store(source, dict(roles), group="connectome/roles")

    @hydra.main("pkg://configs", name.replace(".", "_"), version_base="1.3")
    def job(config: DictConfig) -> None:
        hydra_config = HydraConfig.get()
        try:
            if hydra_config.mode == RunMode.MULTIRUN:
                config.out = hydra_config.runtime.output_dir
            settings = parse(schema, config)
            command = shlex.join(["python", "-m", name, *hydra_config.overrides.task])
            main(settings, Run(name, settings, command))
        except (InputError, OSError) as error:
            sys.exit(f"error: {error}")
        except KeyboardInterrupt:
            sys.exit("Interrupted.")

    job()


def parse(schema: type[Settings], config: DictConfig) -> Settings:
    """Check every setting's type and range."""
    try:
        values = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        lenient = pydantic.ConfigDict(coerce_numbers_to_str=True, extra="forbid")  # out=2025
        return pydantic.TypeAdapter(list[schema], config=lenient).validate_python([values])[0]  # type: ignore[valid-type]
    except OmegaConfBaseException as error:
        raise InputError(str(error).splitlines()[0]) from None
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
