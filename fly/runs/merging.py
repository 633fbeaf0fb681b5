"""Merging the tables of several runs into one, with a column for each setting that differs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from fly.errors import InputError, require_choice
from fly.runs.record import flat
from fly.runs.stored import load_run


def find_runs(paths: Sequence[Path]) -> list[Path]:
    """The run folders at these paths, each listed once.

    A path is either a run, or a sweep whose jobs have numbered folders.
    """
    found: dict[Path, Path] = {}
    for path in paths:
        runs = [path]
        if not (path / "config.yaml").is_file():
            jobs = [x for x in path.glob("*/") if x.name.isdecimal()]
            runs = sorted(jobs, key=lambda x: int(x.name))
        if not runs:
            raise InputError(f"{path} holds neither a run nor the numbered folders of a sweep.")
        found |= {run.resolve(): run for run in runs}
    if not found:
        raise InputError("runs must name one folder or more.")
    return list(found.values())


class Merger:
    """Merges one table of several runs, holding only a part of one in memory at a time.

    A column that a run lacks is null in that run's rows.
    """

    def __init__(self, folders: Sequence[Path], table: str) -> None:
        self._files = [folder / f"{table}.parquet" for folder in folders]
        self._summaries, configs, schemas = zip(*(_read(x, table) for x in folders), strict=True)
        if len(kinds := sorted({each["experiment"] for each in self._summaries})) > 1:
            raise InputError(f"These are runs of different commands: {', '.join(kinds)}.")
        try:
            own = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(f"The runs' tables don't fit together: {error}") from None
        labels = {"run": pa.array(map(str, folders))} | _differences(configs)
        self._labels = pa.table({f"config.{x}" if x in own.names else x: labels[x] for x in labels})
        self.schema = pa.schema([*self._labels.schema, *own])

    def evidence(self) -> dict[str, str]:
        """For each link, the evidence labels that the runs give it, joined by "or"."""
        labels: dict[str, set[str]] = {}
        for summary in self._summaries:
            for link, label in summary["evidence"].items():
                labels.setdefault(link, set()).add(label)
        return {link: " or ".join(sorted(each)) for link, each in labels.items()}

    def caveat(self) -> str:
        return " ".join(dict.fromkeys(each["caveat"] for each in self._summaries))

    def listing(self) -> list[dict[str, Any]]:
        counts = [pyarrow.parquet.read_metadata(file).num_rows for file in self._files]
        return self._labels.append_column("rows", [counts]).to_pylist()

    def parts(self) -> Iterator[dict[str, pa.Array]]:
        for row, file in enumerate(self._files):
            for batch in pyarrow.parquet.ParquetFile(file).iter_batches():
                columns = {field.name: pa.nulls(len(batch), field.type) for field in self.schema}
                for name in self._labels.column_names:
                    columns[name] = pa.repeat(self._labels[name][row], len(batch))
                yield columns | dict(zip(batch.column_names, batch.columns, strict=True))


def _read(folder: Path, table: str) -> tuple[dict, dict, pa.Schema]:
    run = load_run(folder)
    require_choice(f"For {folder}, file", table, run.tables)
    try:
        schema = pyarrow.parquet.read_schema(folder / f"{table}.parquet")
    except ValueError as error:
        raise InputError(f"The run in {folder} is damaged: {error}") from None
    return run.summary, flat(run.config), schema


def _differences(configs: Sequence[Mapping[str, Any]]) -> dict[str, pa.Array]:
    """A column for each setting that differs among the configs.

    Values that share one plain type keep it. Lists and mixed types become text, so that no id is
    turned into a float.
    """
    columns = {}
    for key in dict.fromkeys(x for config in configs for x in config if x not in ("out", "resume")):
        values = [config.get(key) for config in configs]
        values = [x[0] if isinstance(x, list) and len(x) == 1 else x for x in values]
        if any(value != values[0] for value in values):
            kinds = {type(value) for value in values if value is not None}
            if len(kinds) > 1 or kinds & {list, dict}:
                values = [x if x is None or isinstance(x, str) else json.dumps(x) for x in values]
            columns[key] = pa.array(values)
    return columns
