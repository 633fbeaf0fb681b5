"""Running a command under Hydra. JAX is not imported until a job begins."""

import contextlib
import functools
import importlib.util
import os
import shlex
import signal
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import hydra
import yaml
from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from configs import process
from configs.overrides import allowing_a_models_keys, explained, quoted_where_needed
from fly.errors import InputError
from fly.roles import ROLES
from fly.text import as_typed, printable


class Command(NamedTuple):
    """A command: its class of settings, its main function and the files that it writes.

    A command's module defines one named `COMMAND`, so that a job on any machine can find it.
    """

    settings: type
    main: Callable[[Any, Any], None]  # It takes the settings and the `Run`.
    # It may write these besides the usual files. If one already exists, the run is refused at once.
    files: Sequence[str] = ()
    # If the class of settings depends on their values, this gives the subclass of `settings`.
    subclass_for: Callable[[Mapping[str, Any]], type] | None = None

    def schema(self, values: Any) -> type:
        return self.settings if self.subclass_for is None else self.subclass_for(values)

    @classmethod
    def of(cls, experiment: Any) -> "Command":
        """The command of a class of settings that has `execute` and `files`, as experiments do."""
        return cls(experiment, experiment.execute, experiment.files)


def launch(name: str) -> None:
    """Run the command of the module `name`. A user's mistake ends in one message.

    The config of a module outside flyloop is the YAML file of the same name beside it.
    """
    OmegaConf.register_new_resolver("flyloop_run", _run_name, replace=True, use_cache=True)
    for source, roles in ROLES.items():
        ConfigStore.instance().store(source, dict(roles), group="connectome/roles")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra passes errors up
    under_hydra = hydra.main("pkg://configs", _config_name(name), version_base="1.3")
    stopping = process.stopping_at_once if process.is_the_program(name) else contextlib.nullcontext
    with _exit_at_a_mistake(), stopping(), process.lazy_help_allowed(), _composing_quickly(name):
        if not _is_ours(name):
            ConfigStore.instance().store(_config_name(name), _config_beside(name))
        sys.argv[1:] = allowing_a_models_keys([*map(quoted_where_needed, sys.argv[1:])])
        under_hydra(functools.partial(_job, name))()


def answer_help(name: str) -> None:
    """Answer `python -m name --help`, before that module spends seconds on its imports.

    Hydra's own help takes seconds too, as it lists the groups of every installed launcher.
    """
    asked = [x for x in sys.argv if x in ("-h", "--help")]
    if asked and _is_ours(name):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # `--help | head` ends quietly
        print(f"Usage: python -m {name} [key=value ...] [-m]\n\nThe choices of each group:")
        for group in sorted(Path(__file__).parent.glob("[a-z]*/")):
            print(f"  {group.name}={'|'.join(sorted(x.stem for x in group.glob('*.yaml')))}")
        print("\nThe settings (--hydra-help has Hydra's own flags):")
        sys.argv = [*(x for x in sys.argv if x not in asked), "--cfg", "job"]
        launch(name)
        sys.exit()


@contextlib.contextmanager
def _composing_quickly(name: str) -> Iterator[None]:
    """Spare Hydra two tasks that take most of its time, and that change nothing.

    It copies its store of configs, which it only reads. It also composes the whole config a first
    time just to read `hydra.mode`, which none of our configs sets.
    """
    with contextlib.ExitStack() as patches:
        same = mock.patch.object(ConfigStore, "__deepcopy__", lambda x, _: x, create=True)
        patches.enter_context(same)
        if _is_ours(name) and not any(x.lstrip("+").startswith(("hydra", "-")) for x in sys.argv):
            patches.enter_context(mock.patch.object(Hydra, "get_mode", return_value=None))
        yield


def _is_ours(name: str) -> bool:
    return Path(__file__).with_name(f"{_config_name(name)}.yaml").is_file()


def _config_beside(name: str) -> Any:
    spec = importlib.util.find_spec(name)
    file = Path(spec.origin if spec and spec.origin else name).with_suffix(".yaml")
    try:
        return OmegaConf.create(yaml.safe_load(file.read_bytes()) or {})
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"The config of {name}, {file}, can't be read: {error}") from None


def _run_name(now: str) -> str:
    """The default name of a run's folder, which is the time `now` unless it is a Slurm job.

    Under Slurm the name comes from the job and the command, so that a requeued job finds its folder
    again.
    """
    if (job := os.environ.get("SLURM_JOB_ID")) is None:
        return now
    task = os.environ.get("SLURM_PROCID", "")
    command = shlex.join([task, *sys.argv[1:], Path(sys.argv[0]).stem])
    name = f"slurm-{job}-{zlib.crc32(command.encode(errors='replace')):08x}"
    repeated = os.environ.get("SLURM_RESTART_COUNT", "0") == "0" and Path("outputs", name).exists()
    return now if repeated else name


def _config_name(name: str) -> str:
    return name.replace(".", "_")


@contextlib.contextmanager
def _exit_at_a_mistake() -> Iterator[None]:
    try:
        yield
    except HydraException as error:  # a missing config is an OSError too
        sys.exit(printable(f"error: {explained(error)}"))
    except (InputError, OSError) as error:
        sys.exit(printable(f"error: {error}"))
    except OmegaConfBaseException as error:
        sys.exit(printable(f"error: {str(error).splitlines()[0]}"))
    except KeyboardInterrupt:
        sys.exit(f"Interrupted. {process.advice}".rstrip())


def _job(name: str, config: DictConfig) -> None:
    from configs.job import run_job

    hydra_config = HydraConfig.get()
    line = shlex.join(["python", "-m", name, *hydra_config.overrides.task])
    if hydra_config.mode == RunMode.RUN:
        with _exit_at_a_mistake():
            return run_job(name, config, line)
    # A sweep's job raises its errors instead of exiting, because Ray takes an exit for a crash. It
    # may also start in any directory, so it changes to the one that the sweep was launched in.
    process.advice = f"{as_typed('out', hydra_config.sweep.dir)} resume=true finishes the sweep."
    config.out = str(Path(hydra_config.sweep.dir, hydra_config.sweep.subdir))
    with contextlib.chdir(hydra_config.runtime.cwd):
        return run_job(name, config, line, f"{name} {Path(hydra_config.sweep.dir).name}")
