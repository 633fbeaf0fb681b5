"""The one reader of users' tables. Every complaint names the file, the row and the cause."""

import contextlib
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet
from numpy.typing import NDArray

from fly.errors import InputError

_EXACT_IN_A_FLOAT = 2**24  # even in single precision
_MISSING = ("NA", "na", "NaN", "NAN", "N/A", "#N/A", "<NA>")  # not nan, which is a gene
_BINARY_READERS = {".parquet": pyarrow.parquet.read_table, ".feather": pyarrow.feather.read_table}


@dataclass(frozen=True)
class Sheet:
    """A table with lower-case column names and no blank rows."""

    path: Path
    table: pa.Table
    rows: NDArray[np.intp]  # each row's number in the file, as an editor shows it

    def __contains__(self, column: str) -> bool:
        return column in self.table.column_names

    def require(self, *columns: str) -> None:
        for column in columns:
            if column not in self:
                raise InputError(
                    f"{self.path} needs a column `{column}`, named in its first row."
                    f" It has: {', '.join(self.table.column_names)}."
                )

    def where(self, kept: NDArray[np.bool_]) -> "Sheet":
        return Sheet(self.path, self.table.filter(kept), self.rows[kept])

    def only(self, *columns: str) -> "Sheet":
        self.require(*columns)
        return Sheet(self.path, self.table.select(columns), self.rows)

    def refuse(self, wrong: NDArray[np.bool_], column: str, cause: str) -> None:
        """Raise for the first row that is `wrong`, if any is."""
        if wrong.any():
            first = int(wrong.argmax())
            value = self.table[column][first].as_py()
            shown = "" if value in (None, "") else f" {value}"
            more = f" ({wrong.sum():,} rows are like it)" if wrong.sum() > 1 else ""
            raise InputError(f"{self.path}, row {self.rows[first]}: {column}{shown} {cause}{more}.")

    def text(self, column: str) -> pa.Array:
        """With outer spaces cut, and "" for an empty cell, or one with R's NA or pandas' NaN."""
        values = self.table[column].combine_chunks()
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        if pa.types.is_nested(values.type):
            values = pa.array([None if x is None else str(x) for x in values.to_pylist()])
        with _reading(self.path):
            text = pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")
        return pc.if_else(pc.is_in(text, pa.array(_MISSING)), "", text)

    def ids(self, column: str) -> NDArray[np.int64]:
        """Exact integers, which never pass through a float."""
        cause = (
            "is not an id written out in digits. A spreadsheet or a float column rounds long ids:"
            " export them again as integers or text"
        )
        if pa.types.is_floating(self.table[column].type):
            self.refuse(np.abs(self.table[column].to_numpy()) > _EXACT_IN_A_FLOAT, column, cause)
        return self._integers(column, cause)

    def counts(self, column: str) -> NDArray[np.int64]:
        """Also as pandas and NumPy write them: 12.0 or 1.2e+01."""
        if pa.types.is_integer(self.table[column].type):
            return self._integers(column, "is not a count")
        grouped = _matches(self.text(column), r"[1-9]\d{0,2}\.\d{3}")
        self.refuse(grouped, column, "is ambiguous: write it with no point")
        values = self.numbers(column)
        self.refuse(np.isnan(values), column, "is blank")
        self.refuse(values < 0, column, "is negative")
        self.refuse(values > 2**53, column, "is too large")
        self.refuse(values != values.round(), column, "is not a whole number")
        return values.astype(np.int64)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """With a decimal point or comma. NaN for an empty cell."""
        text = pc.replace_substring(self.text(column), "\N{MINUS SIGN}", "-")
        grouped = _matches(text, r"[+-]?[1-9]\d{0,2},\d{3}")
        self.refuse(grouped, column, "is ambiguous: write it with no comma")
        number = r"([+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)?"
        self.refuse(~_matches(text, number), column, "is not a number")
        text = pc.if_else(pc.equal(text, ""), "nan", pc.replace_substring(text, ",", "."))
        return text.cast(pa.float64()).to_numpy()

    def _integers(self, column: str, cause: str) -> NDArray[np.int64]:
        values = self.table[column]
        if pa.types.is_signed_integer(values.type) and not values.null_count:
            integers = values.to_numpy().astype(np.int64)
            self.refuse(integers < 0, column, "is negative")
            return integers
        text = self.text(column)
        self.refuse(_matches(text, ""), column, "is blank")
        self.refuse(_matches(text, r"-\d+"), column, "is negative")
        self.refuse(~_matches(text, r"\d+"), column, cause)
        digits = pc.utf8_lpad(text, 19, "0")
        huge = pc.or_(pc.greater(pc.utf8_length(digits), 19), pc.greater(digits, str(2**63 - 1)))
        self.refuse(np.asarray(huge), column, "does not fit in 63 bits")
        return digits.cast(pa.int64()).to_numpy()


def _matches(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, f"^({pattern})$"))


def read_sheet(path: Path, bare_column: str | None = None, first_column: str = "") -> Sheet:
    """Read Parquet, Feather, or UTF-8 text split by commas, semicolons or tabs, gzipped or not.

    If `bare_column` is given, a text that starts with a number has no header and is that column.
    A column with no name is dropped, unless it is the first and `first_column` names it.
    """
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with _reading(path):
        if read := _BINARY_READERS.get(path.suffix.lower()):
            table, first_row = read(path), 1
        else:
            table, first_row = _read_text(path, bare_column)

    names = _plain_names(table)
    names[:1] = [name or first_column for name in names[:1]]
    named = [index for index, name in enumerate(names) if name]
    if twice := [names[index] for index in named if names.count(names[index]) > 1]:
        raise InputError(f"{path} has two columns named `{twice[0]}`.")
    table = table.rename_columns(names).select(named)

    filled = np.zeros(table.num_rows, bool)
    for column in table.columns:
        if pa.types.is_string(column.type):
            column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), None, column)
        filled |= np.asarray(column.is_valid())
    return Sheet(path, table, first_row + np.arange(table.num_rows)).where(filled)


def read_in_parts(path: Path, *columns: str) -> Iterator[Sheet]:
    """A Parquet or Feather file that may not fit in memory, a record batch at a time."""
    first_row = 1
    with _reading(path), pa.OSFile(str(path)) as file:
        if path.suffix.lower() == ".parquet":
            batches = pyarrow.parquet.ParquetFile(file).iter_batches()
        else:
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for table in map(pa.table, batches):
            rows = first_row + np.arange(table.num_rows)
            part = Sheet(path, table.rename_columns(_plain_names(table)), rows)
            part.require(*columns)
            yield part
            first_row += table.num_rows


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (pa.ArrowException, OSError, csv.Error) as error:
        rule = " The first row must name the columns." if "columns, got" in str(error) else ""
        raise InputError(f"Can't read {path}: {error}.{rule}") from None


def _plain_names(table: pa.Table) -> list[str]:
    return [re.sub(r"[\s-]+", "_", name.strip().lower()) for name in table.column_names]


def _read_text(path: Path, bare_column: str | None) -> tuple[pa.Table, int]:
    """Every column as text, and the number of the first row of data."""
    with pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as stream:
        text = stream.read().decode("utf-8-sig")
    body = text.lstrip(" \t,;\r\n")
    if not body:
        raise InputError(f"{path} is empty.")
    above = re.split(r"\r\n|\r|\n", text[: len(text) - len(body)])
    text = above.pop() + body + "\n"
    header = re.split(r"[\r\n]", text, maxsplit=1)[0]
    delimiter = max(",;\t", key=header.count)
    names = next(csv.reader([header], delimiter=delimiter, skipinitialspace=True))
    bare = bare_column is not None and names[0].strip()[:1].isdigit()
    if bare and len(names) > 1 and not body.removeprefix(header.lstrip()).strip():
        text = "\n".join(names)  # a list on one line
    elif bare and len(names) > 1:
        raise InputError(f"{path} has several columns. The first row must name them.")
    if bare:
        names = [str(bare_column)]
    # Arrow wants every row as wide as the header, so give blank ones no width at all.
    text = re.sub(r"(?m)^[ \t,;]+(?=\r?$)", "", text)
    table = pyarrow.csv.read_csv(
        pa.BufferReader(("\n" * len(above) + text).encode()),
        pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=len(above) + (not bare), use_threads=False
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, ignore_empty_lines=False, newlines_in_values=True
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    first_row = len(above) + 1 + (not bare)
    for column in table.columns if '"' in text else ():
        # After a stray quote, Arrow takes whole rows for one cell.
        wide = np.asarray(pc.count_substring(column, delimiter)) >= len(names) - 1
        if (wrong := wide & np.asarray(pc.match_substring_regex(column, r"[\r\n]\s*\S"))).any():
            raise InputError(f'{path}, row {first_row + wrong.argmax()}: a " is not closed.')
    return table, first_row
