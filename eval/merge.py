"""Join the runs of a sweep into one table. `python -m eval.merge runs=DIR`."""

import logging
from dataclasses import dataclass
from pathlib import Path

from configs.command import Command, launch
from fly.errors import InputError
from fly.runs import ListOf, Run, RunSettings, print_table
from fly.runs.folder import failure_of, is_finished
from fly.runs.merging import Merger, find_runs

log = logging.getLogger("fly")


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    runs: ListOf[str]
    file: str
    skip_unfinished: bool


def main(settings: Settings, run: Run) -> None:
    folders = find_runs([Path(each).expanduser() for each in settings.runs])
    unfinished = [str(each) for each in folders if not is_finished(each)]
    if unfinished:
        named = [f"{x} (failed)" if failure_of(Path(x)) else x for x in unfinished]
        message = f"{len(unfinished)} of {len(folders)} runs are unfinished: {', '.join(named)}."
        if len(unfinished) == len(folders):
            raise InputError(message)
        if not settings.skip_unfinished:
            raise InputError(f"{message} skip_unfinished=true leaves them out.")
        log.warning(message)
    table = settings.file.removesuffix(".parquet")
    merger = Merger([each for each in folders if is_finished(each)], table)
    run.start(merger.evidence())
    run.caveat = merger.caveat()
    with run.growing_table(table, merger.schema) as append:
        for columns in merger.parts():
            append(columns)
    rows = merger.listing()
    print_table(list(rows[0]), [[f"{x}" for x in row.values()] for row in rows])
    run.finish({"table": table, "runs": rows, "unfinished": unfinished})


COMMAND = Command(Settings, main)

if __name__ == "__main__":
    launch("eval.merge")
