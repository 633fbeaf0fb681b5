"""Progress bars and tables. Users' text is never read as markup."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from tqdm import tqdm

from fly.text import printable

COMPILING = "compiling"
_LOG_INTERVAL_S = 30  # This is the time between redraws when the bar goes to a file.

Shown = str | list[list[str]]  # a line, or a table with its header
_transcripts: list[list[Shown]] = [[]]


def new_transcript() -> list[Shown]:
    """Begin a transcript: a list that collects what is printed until the next one is begun."""
    _transcripts[:] = [[]]
    return _transcripts[0]


@contextlib.contextmanager
def progress(
    label: str, total: int, unit: str, quietly: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields a function that moves the bar on. Until its first call, the bar says "compiling"."""
    interval_s = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL_S
    options: dict[str, Any] = {"mininterval": interval_s, "postfix": COMPILING, "disable": quietly}
    with tqdm(None, label, total, unit=f" {unit}", **options) as bar:

        def advance(count: int) -> None:
            if not quietly and bar.postfix:
                bar.set_postfix_str("")
                bar.unpause()
            bar.update(count)

        yield advance


def say(text: str, kept: bool = True) -> None:
    """Print a line without breaking a bar. Unless it is `kept`, the report leaves it out."""
    text = printable(text)
    if kept:
        _transcripts[0].append(text)
    tqdm.write(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, which also goes into the run's report."""
    header = [*map(printable, header)]
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    cells = [[*map(_cell, row)] for row in rows]
    _transcripts[0].append([[*header], *cells])
    for row in cells:
        table.add_row(*row)
    # Wide enough never to cut a number short.
    Console(markup=False, emoji=False, highlight=False, width=240).print(table)


def print_rows(columns: Mapping[str, Any], names: Sequence[str], chosen: Any) -> list[dict]:
    """Print the `chosen` rows of these columns, and return them as dicts with None for NaN."""
    rows = [
        {name: None if x != x else x for name, x in zip(names, row, strict=True)}
        for row in zip(*(columns[name][chosen].tolist() for name in names), strict=True)
    ]
    print_table(names, [[*row.values()] for row in rows])
    return rows


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}" if value == value else "-"
    return "-" if value is None else printable(str(value))
