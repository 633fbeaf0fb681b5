"""A run and its folder: config.yaml first, then tables and figures, and summary.json last."""

import contextlib
import json
import logging
import os
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet

from fly.connectome import Connectome
from fly.errors import InputError
from fly.runs import console, record
from fly.runs.console import say
from fly.runs.files import flush, write_whole
from fly.runs.journal import Journal
from fly.runs.logger import Logger
from fly.runs.report import report
from fly.runs.settings import EVIDENCE, BrainSettings, RunSettings

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)


def is_finished(folder: Path) -> bool:
    return (folder / "summary.json").is_file()


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+")


def _is_of(key: str, names: Sequence[str]) -> bool:
    return any(f"{key}.".startswith((f"{name}.", f"{name}/")) for name in names)


class Run:
    """Nothing is written until `start`, so a refused input leaves no folder behind.

    `group` names the sweep that it is a job of.
    """

    def __init__(
        self, name: str, settings: RunSettings, command: str, group: str | None = None
    ) -> None:
        self.name, self.settings, self.command, self._group = name, settings, command, group
        self.folder, self.journal = Path(settings.out).expanduser(), Journal()
        self.logger = Logger()
        requeued = os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
        self._resume = requeued if settings.resume is None else settings.resume
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. out= names a folder.")
        if (earlier := self._earlier()) is not None:
            self.settings = record.as_begun(settings, earlier)

    def _earlier(self) -> record.Record | None:
        """The record of the run that this one goes on with."""
        finished = is_finished(self.folder)
        if not (finished or (self.folder / "config.yaml").exists()):
            return None
        if not self._resume:
            remedy = "Choose another out=." if finished else "resume=true finishes it."
            raise InputError(f"{self.folder} already holds a run. {remedy}")
        earlier = record.read_record(self.folder)
        now = record.make_record(self.name, self.command, self.settings, {})
        self._refuse_resuming(record.other_settings(earlier, now))
        return earlier

    def _refuse_resuming(self, differences: Sequence[str]) -> None:
        if differences:
            raise InputError(f"Can't resume {self.folder}: {'; '.join(differences)}.")

    def overrides(self, names: Sequence[str]) -> list[str]:
        """The command's own, of these settings or of parts of them."""
        return [x for x in shlex.split(self.command) if _is_of(_key(x), names)]

    def refuse_unused(self, names: Sequence[str], when: str) -> None:
        """Refuse a command that overrides one of these settings, or a part of one."""
        if unused := self.overrides(names):
            raise InputError(f"{_key(unused[0])} has no effect {when}.")

    def require(self, evidence: Mapping[str, str]) -> None:
        """Refuse links whose labels are weaker than `require_evidence`. `start` does so too."""
        if (least := self.settings.require_evidence) is None:
            return
        enough = set(EVIDENCE[: EVIDENCE.index(least) + 1])
        weak = [f"{link} is {x}" for link, x in evidence.items() if {*x.split(" or ")} - enough]
        if weak:
            raise InputError(f"require_evidence={least}, but {'; '.join(weak)}.")

    def start(
        self,
        evidence: Mapping[str, str],
        connectome: Connectome | None = None,
        hashes: Mapping[str, str] | None = None,
    ) -> None:
        """`evidence` labels each link that the result rests on; `hashes` identify its inputs."""
        self.require(evidence)
        hashes, self._began_s = dict(hashes or {}), time.monotonic()
        self._about: dict[str, Any] = {"backend": self.settings.backend, "evidence": dict(evidence)}
        if "rig" in hashes or "robot" in hashes:
            self._about["physics"] = self.settings.physics
        if isinstance(self.settings, BrainSettings):
            self._about["brain_kernel"] = self.settings.brain_kernel
        self.caveat = "No connectome: a learned policy moves the body."
        if connectome is not None:
            self.caveat = connectome.caveat()
            self._about["connectome"] = connectome.name
            hashes["connectome"] = connectome.digest()
        inputs = {**self._about, "sha256": hashes}
        self._record = record.make_record(self.name, self.command, self.settings, inputs)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._take_folder(hashes)
        self._transcript = console.new_transcript()
        self.logger = Logger.start(self.settings.logger, self.folder, self._record, self._group)

    def _take_folder(self, hashes: Mapping[str, str]) -> None:
        """Another job may have come since the first look, so look again under the lock."""
        self.journal = Journal(self.folder)
        if is_finished(self.folder):
            self.journal.close(remove=True)
            raise InputError(f"{self.folder} already holds a run. Choose another out=.")
        if (earlier := self._earlier()) is None:
            self.journal.clear()
            write_whole(self.folder / "config.yaml", record.text_of(self._record).encode())
            return
        self._refuse_resuming(record.other_inputs(earlier, hashes))
        for difference in record.other_machinery(earlier, self._record):
            log.warning("%s, so single trials may differ from an unbroken run's.", difference)
        self._record = earlier
        say(f"Resuming {self.folder}")

    @property
    def origin(self) -> str:
        """The command that began the run."""
        return self._record["command"]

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

    def save_figure(self, name: str, figure: "Figure") -> None:
        """With the run's caveat at its foot."""
        figure.supxlabel(self.caveat, fontsize="small", color="0.35", parse_math=False, wrap=True)
        figure.savefig(self.folder / f"{name}.png", dpi=130)

    def save_trace(self, row: int, trace: "xarray.Dataset") -> None:
        (self.folder / "traces").mkdir(exist_ok=True)
        write_whole(self.folder / "traces" / f"{row}.nc", trace.to_netcdf(engine="h5netcdf"))

    def finish(self, results: Mapping[str, Any]) -> None:
        """summary.json appears whole or not at all, and marks the run as finished."""
        summary = {
            "format_version": record.FORMAT_VERSION,
            "experiment": self.name,
            "caveat": self.caveat,
            **self._about,
            "wall_time_s": round(time.monotonic() - self._began_s, 1),
            **results,
        }
        page = report(self.folder, self._record, self.caveat, self._transcript)
        write_whole(self.folder / "report.html", page.encode())
        for table in self.folder.glob("*.parquet"):
            flush(table)
        text = json.dumps(summary, indent=1, allow_nan=False) + "\n"
        write_whole(self.folder / "summary.json", text.encode())
        self.journal.close(remove=True)
        self.logger.finish(summary)
        say(self.caveat)
        for link, label in self._about["evidence"].items():
            say(f"  {label:<10} {link}")
        say(f"Saved in {self.folder}")

    def close(self) -> None:
        """Let go of the folder and of the logger, whether the run has finished or not."""
        self.journal.close()
        self.logger.close()
