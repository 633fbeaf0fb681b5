"""A run's config.yaml: what was asked for, and with what it was done."""

import dataclasses
import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import yaml

from fly.backend import core_count
from fly.errors import InputError
from fly.roles import CORD_ROLES
from fly.runs.settings import RunSettings

FORMAT_VERSION = 1
PACKAGES = (
    "flyloop",
    "jax",
    "jaxlib",
    "mujoco-core",
    "mujoco-mjx",
    "warp-lang",
    "brax",
    "numba",
    "numpy",
)
_NO_EFFECT = "out", "resume", "logger", "require_evidence"  # on the results
# Roles that some sources once left empty. A run that had one empty can't have used it.
_FILLED_LATER = [f"connectome.roles.{role}" for role in CORD_ROLES]
# Settings whose class has the behaviour of earlier runs as its default, and whose config has not.
_CHANGED_LATER = "shortcuts", "wake_load", "physics"
_PARTS = {"experiment": str, "command": str, "directory": str, "config": dict, "provenance": dict}

Record = dict[str, Any]


def make_record(name: str, command: str, settings: RunSettings, inputs: Mapping) -> Record:
    """As it will read back."""
    packages = (each for name in PACKAGES for each in metadata.distributions(name=name))
    record = {
        "format_version": FORMAT_VERSION,
        "experiment": name,
        "command": command,
        "directory": str(Path.cwd()),
        "config": dataclasses.asdict(settings),
        "provenance": {
            **inputs,
            "device": jax.devices()[0].device_kind,
            "devices": jax.local_device_count(),
            "cores": core_count(),
            "python": platform.python_version(),
            "packages": {package.name: package.version for package in packages},
        },
    }
    return yaml.safe_load(text_of(record))


def text_of(record: Mapping[str, Any]) -> str:
    return yaml.safe_dump(record, sort_keys=False, allow_unicode=True)


def read_record(folder: Path) -> Record:
    if not (folder / "config.yaml").is_file():
        sweep = any(folder.glob("*/config.yaml"))
        hint = " Name one of the runs in it, or join a sweep's with eval.merge." * sweep
        raise InputError(f"{folder} is not a run folder: it has no config.yaml.{hint}")
    try:
        record = yaml.safe_load((folder / "config.yaml").read_bytes())
        newer = record["format_version"] > FORMAT_VERSION
        if not (newer or all(isinstance(record[name], kind) for name, kind in _PARTS.items())):
            raise ValueError("a part of it is of the wrong kind")
    except (ValueError, KeyError, TypeError, yaml.YAMLError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise InputError(f"{folder / 'config.yaml'} is damaged: {cause}") from None
    if newer:
        raise InputError(f"The run in {folder} needs a later flyloop.")
    return record


def flat(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """With the dotted keys of overrides."""
    found: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        found |= flat(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return found


def other_settings(old: Record, new: Record) -> list[str]:
    """Those that bear on the results and differ. One that the old record lacks came later."""
    before, now = (flat({"command": x["experiment"], **x["config"]}) for x in (old, new))
    keys = [key for key in before if key.partition(".")[0] not in _NO_EFFECT]
    keys = [key for key in keys if before[key] is not None or key not in _FILLED_LATER]
    return [f"{x} was {before[x]}, not {now.get(x)}" for x in keys if before[x] != now.get(x)]


def as_begun(settings: RunSettings, old: Record) -> RunSettings:
    """For resuming. A setting that came after the run began takes the value that it then had."""
    fields = [x for x in dataclasses.fields(settings) if x.name not in old["config"]]
    later: dict[str, Any] = {x.name: x.default for x in fields if x.name in _CHANGED_LATER}
    return dataclasses.replace(settings, **later) if later else settings


def other_inputs(old: Record, hashes: Mapping[str, str]) -> list[str]:
    """The connectome, rig or policies whose contents differ."""
    before = old["provenance"].get("sha256", {})
    changed = [name for name in before if before[name] != hashes.get(name)]
    return [f"the {name.replace('_', ' ')} has changed" for name in changed]


def other_machinery(old: Record, new: Record) -> list[str]:
    """What may round floats differently."""
    names = "device", "devices", "packages"
    before, now = (flat({name: x["provenance"].get(name) for name in names}) for x in (old, new))
    changed = [key for key in before if before[key] != now.get(key)]
    return [f"{x.removeprefix('packages.')} was {before[x]}, not {now.get(x)}" for x in changed]
