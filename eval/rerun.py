"""Run a folder again, and say whether the results are the same. `python -m eval.rerun run=DIR`."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from configs.command import Command, launch
from configs.job import as_recorded, perform
from fly.columns import Row
from fly.errors import InputError
from fly.runs import Run, RunSettings, say
from fly.runs.record import missed_corrections, other_inputs, other_machinery
from fly.runs.settings import KERNEL_SETTINGS
from fly.runs.stored import StoredRun, load_run


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    run: str


def main(settings: Settings, run: Run) -> None:
    run.refuse_unused(["seed", "trials", *KERNEL_SETTINGS, "chunk", "resume"], "in a rerun")
    first, out = load_run(settings.run), str(run.folder.absolute())
    logger = dataclasses.asdict(settings.logger)
    own: Row = {"logger": logger, "require_evidence": settings.require_evidence}
    own["figure_formats"] = settings.figure_formats
    with as_recorded(first.record, out=out, resume=False, **own) as (command, recorded):
        perform(first.record["experiment"], command, recorded, first.record["command"])
    again = load_run(out)
    if not (found := [*differences(first, again)]):
        parts = first.tables + ["traces"] * bool(first.traced) + ["policy"] * bool(weights(first))
        say(f"The results are the same as those of {settings.run}: {', '.join(parts)}.")
        return
    causes = other_inputs(first.record, again.record["provenance"]["sha256"])
    causes += missed_corrections(first.record, again.record["provenance"]["corrections"])
    causes += other_machinery(first.record, again.record)
    why = f" Likely causes: {'; '.join(causes)}." if causes else ""
    raise InputError(f"The results differ from those of {settings.run}: {'; '.join(found)}.{why}")


def differences(first: StoredRun, again: StoredRun) -> Iterator[str]:
    """Describe each way in which two runs differ, comparing them bit for bit.

    A table or a column that a later flyloop adds does not count as a difference.
    """
    for name in first.tables:
        if name not in again.tables:
            yield f"there is no table {name}"
            continue
        old, new = first.table(name), again.table(name)
        if len(old) != len(new):
            yield f"{name} has {len(new):,} rows, not {len(old):,}"
        elif columns := [x for x in old if x not in new or not same(old[x], new[x])]:
            yield f"{name} differs in {', '.join(columns)}"
    for row in first.traced:
        if row not in again.traced or not first.trace(row).equals(again.trace(row)):
            yield f"the trace of row {row} differs"
    if weights(first) != weights(again):
        yield "the policy differs"


def same(old: pd.Series, new: pd.Series) -> bool:
    """Whether two columns are equal. NaN counts as equal to NaN, in lists too."""
    if isinstance(old.iloc[0] if len(old) else None, np.ndarray):
        return old.explode().equals(new.explode())
    return old.equals(new)


def weights(run: StoredRun) -> dict[str, bytes]:
    file = Path(run.folder, "policy", "weights.npz")
    return {name: x.tobytes() for name, x in np.load(file).items()} if run.made("policy") else {}


COMMAND = Command(Settings, main)

if __name__ == "__main__":
    launch("eval.rerun")
