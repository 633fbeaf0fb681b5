"""A run and its folder: config.yaml first, then tables and figures, and summary.json last."""

import contextlib
import dataclasses
import json
import platform
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import pyarrow as pa
import pyarrow.parquet
import yaml
from matplotlib.figure import Figure

from fly.backend import core_count
from fly.connectome import Connectome
from fly.errors import InputError
from fly.runs.console import say
from fly.runs.logger import Logger
from fly.runs.settings import RunSettings

FORMAT_VERSION = 1
PACKAGES = ("flyloop", "jax", "jaxlib", "mujoco-core", "mujoco-mjx", "brax", "numba", "numpy")


class Run:
    """Nothing is written until `start`, so a refused input leaves no folder behind."""

    def __init__(self, name: str, settings: RunSettings, command: str) -> None:
        self.name, self.settings, self.command = name, settings, command
        self.folder = Path(settings.out).expanduser()
        if any((self.folder / file).exists() for file in ("summary.json", "config.yaml")):
            raise InputError(f"{self.folder} already holds a run. Choose another out=.")
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. out= names a folder.")

    def refuse_unused(self, names: Sequence[str], when: str) -> None:
        """Refuse a command that overrides one of these settings, or a part of one."""
        for override in shlex.split(self.command):
            key = override.partition("=")[0].lstrip("+")
            if any(f"{key}.".startswith(f"{name}.") for name in names):
                raise InputError(f"{key} has no effect {when}.")

    def start(
        self,
        evidence: Mapping[str, str],
        connectome: Connectome | None = None,
        hashes: Mapping[str, str] | None = None,
    ) -> None:
        """`evidence` labels each link that the result rests on; `hashes` identify its inputs."""
        hashes = dict(hashes or {})
        self._began_s = time.monotonic()
        self._about: dict[str, Any] = {"backend": self.settings.backend, "evidence": dict(evidence)}
        self.caveat = "No connectome: a learned policy moves the body."
        if connectome is not None:
            self.caveat = connectome.caveat()
            self._about["connectome"] = connectome.name
            hashes["connectome"] = connectome.digest()
        record = {
            "format_version": FORMAT_VERSION,
            "command": self.command,
            "config": dataclasses.asdict(self.settings),
            "provenance": {
                **self._about,
                "device": jax.devices()[0].device_kind,
                "devices": jax.local_device_count(),
                "cores": core_count(),
                "python": platform.python_version(),
                "packages": {
                    package.name: package.version
                    for name in PACKAGES
                    for package in metadata.distributions(name=name)
                },
                "sha256": hashes,
            },
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        self.logger = Logger(self.settings.logger, self.folder, self.name, record)
        with (self.folder / "config.yaml").open("x", encoding="utf-8") as file:
            yaml.safe_dump(record, file, sort_keys=False, allow_unicode=True)

    def save_table(self, name: str, columns: Mapping[str, Any]) -> None:
        """A column with two axes is stored as a list in each row."""
        table = {key: list(x) if getattr(x, "ndim", 1) > 1 else x for key, x in columns.items()}
        pyarrow.parquet.write_table(pa.table(table), self.folder / f"{name}.parquet")

    def save_rows(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), self.folder / f"{name}.parquet")

    @contextlib.contextmanager
    def growing_table(self, name: str, schema: pa.Schema) -> Iterator[Callable[[Mapping], None]]:
        """Yields a function that appends the schema's columns, for a table too large to hold."""
        with pyarrow.parquet.ParquetWriter(self.folder / f"{name}.parquet", schema) as writer:
            yield lambda columns: writer.write_table(pa.table(columns, schema=schema))

    def save_figure(self, name: str, figure: Figure) -> None:
        """With the run's caveat at its foot."""
        figure.supxlabel(self.caveat, fontsize="small", color="0.35", parse_math=False, wrap=True)
        path = self.folder / f"{name}.png"
        figure.savefig(path, dpi=130)
        self.logger.figure(path)

    def finish(self, results: Mapping[str, Any]) -> None:
        """summary.json appears whole or not at all, and marks the run as finished."""
        summary = {
            "format_version": FORMAT_VERSION,
            "experiment": self.name,
            "caveat": self.caveat,
            **self._about,
            "wall_time_s": round(time.monotonic() - self._began_s, 1),
            **results,
        }
        draft = self.folder / "summary.json.part"
        draft.write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
        draft.replace(self.folder / "summary.json")
        self.logger.finish(summary)
        say(self.caveat)
        for link, label in self._about["evidence"].items():
            say(f"  {label:<10} {link}")
        say(f"Saved in {self.folder}")
