"""Progress bars and tables. Users' text is never read as markup."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from tqdm import tqdm

COMPILING = "compiling"
_LOG_INTERVAL_S = 30  # between redraws when the bar goes to a file


@contextlib.contextmanager
def progress(
    label: str, total: int, unit: str, quietly: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields a function that moves the bar on. Until its first call, the bar says "compiling"."""
    interval_s = 0.1 if sys.stderr.isatty() else _LOG_INTERVAL_S
    with tqdm(
        None,
        label,
        total,
        unit=f" {unit}",
        mininterval=interval_s,
        postfix=COMPILING,
        disable=quietly,
    ) as bar:

        def advance(count: int) -> None:
            if not quietly and bar.postfix:
                bar.set_postfix_str("")
                bar.unpause()
            bar.update(count)

        yield advance


def say(text: str) -> None:
    """Print a line without breaking a bar."""
    tqdm.write(text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, row))
    # Wide enough never to cut a number short.
    Console(markup=False, emoji=False, highlight=False, width=240).print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}"
    return "-" if value is None else str(value)
