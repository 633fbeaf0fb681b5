"""Run a folder again, and say whether the results are the same. `flyloop eval.rerun run=DIR`."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray

from fly.base.columns import Row
from fly.cli.job import as_recorded, perform
from fly.cli.overrides import overrides_of
from fly.errors import InputError
from fly.runs import Run, RunSettings, Unused, say
from fly.runs.command import Command
from fly.runs.record import missed_corrections, other_code, other_inputs, other_machinery
from fly.runs.settings import TRIAL_SETTINGS, ReadsRuns
from fly.runs.stored import StoredRun, load_run

# These entries of a summary say how a run was made, and are no results.
NO_RESULTS = (
    *("format_version", "finding", "caveat", "evidence", "warnings", "files", "later_sha256"),
    *("wall_time_s", "backend", "physics", "brain_kernel", "connectome", "bulk_commands"),
)


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings, ReadsRuns):
    run: str  # a finished run's folder

    def unused(self) -> Unused:
        return {"in a rerun": [*TRIAL_SETTINGS, "resume", "model"]}


def main(settings: Settings, run: Run) -> None:
    first, out = load_run(settings.run), str(run.folder.absolute())
    logger = dataclasses.asdict(settings.logger)
    own: Row = {"logger": logger, "require_evidence": settings.require_evidence}
    own["figure_formats"] = settings.figure_formats
    with as_recorded(first, settings.modules, out=out, resume=False, **own) as recorded:
        overrides = overrides_of(first.record["command"])
        perform(first.record["experiment"], recorded, overrides, again=True)
    again = load_run(out)
    changes = other_inputs(first.record, again.record["provenance"]["sha256"])
    compared = dict(comparisons(first, again))
    if not compared:
        raise InputError(f"{settings.run} stores no result, so there is nothing to compare.")
    if not (found := [x for x in compared.values() if x]):
        although = f", although {'; '.join(changes)}" * bool(changes)
        say(
            f"The results are the same as those of {settings.run}{although}: {', '.join(compared)}."
        )
        return
    causes = changes + missed_corrections(first.record, again.record["provenance"]["corrections"])
    causes += other_code(first.record, again.record) + other_machinery(first.record, again.record)
    why = f" Likely causes: {'; '.join(causes)}." if causes else ""
    raise InputError(f"The results differ from those of {settings.run}: {'; '.join(found)}.{why}")


def comparisons(first: StoredRun, again: StoredRun) -> Iterator[tuple[str, str]]:
    """Each part that the first run stored, and how the other's differs from it, bit for bit.

    A table, a column or an entry that a later flyloop adds does not count as a difference.
    """
    for name in first.tables:
        yield name, table_difference(name, first, again)
    if first.traced:
        rows = [
            str(row)
            for row in first.traced
            if row not in again.traced or not trace_holds(again.trace(row), first.trace(row))
        ]
        yield "traces", f"the trace of row {', '.join(rows)} differs" * bool(rows)
    for name in ("policy", "model", "checkpoints"):
        if old := weights(first, name):
            yield name, f"the weights differ in {name}" * (old != weights(again, name))
    for folder in (x.parent for top in first.made("protocols") for x in top.glob("*/summary.json")):
        inner = load_run(folder), load_run(again.folder / "protocols" / folder.name)
        found = "; ".join(x for _, x in comparisons(*inner) if x)
        yield f"protocols/{folder.name}", f"in the protocol {folder.name}, {found}" * bool(found)
    if results := {x: y for x, y in first.summary.items() if x not in (*NO_RESULTS, "experiment")}:
        keys = [key for key, x in results.items() if not holds(again.summary.get(key), x)]
        yield "summary", f"the summary differs in {', '.join(keys)}" * bool(keys)


def trace_holds(new: xarray.Dataset, old: xarray.Dataset) -> bool:
    return all(name in new and x.equals(new[name].variable) for name, x in old.variables.items())


def table_difference(name: str, first: StoredRun, again: StoredRun) -> str:
    if name not in again.tables:
        return f"there is no table {name}"
    old, new = first.table(name), again.table(name)
    if len(old) != len(new):
        return f"{name} has {len(new):,} rows, not {len(old):,}"
    columns = [x for x in old if x not in new or not same(old[x], new[x])]
    return f"{name} differs in {', '.join(columns)}" * bool(columns)


def same(old: pd.Series, new: pd.Series) -> bool:
    """Whether two columns are equal. NaN counts as equal to NaN, in lists too."""
    if isinstance(old.iloc[0] if len(old) else None, np.ndarray):
        return old.explode().equals(new.explode())
    return old.equals(new)


def holds(new: Any, old: Any) -> bool:
    """Whether an entry of a summary has all that the old one had."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(holds(new.get(key), x) for key, x in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(holds, new, old))
    return bool(new == old)


def weights(run: StoredRun, folder: str) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for file in (x for top in run.made(folder) for x in top.rglob("weights.npz")):
        with np.load(file) as arrays:
            found |= {f"{file.relative_to(run.folder)} {x}": arrays[x].tobytes() for x in arrays}
    return found


COMMAND = Command(Settings, main)
