"""Columns of text about neurons, in the spellings that all connectomes share here."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fly.connectome.graph import Index
from fly.connectome.sheet import Sheet
from fly.connectome.vocabulary import COLUMNS, INHIBITORY, SPELLINGS, standard

Annotations = dict[str, pa.Array]


def annotations_of(sheet: Sheet, skip: Collection[str] = ()) -> Annotations:
    """A column that a release would call `cell_type` becomes `type`, if that name is free."""
    annotations: Annotations = {}
    for column in sheet.table.column_names:
        name = COLUMNS.get(column, column)
        name = column if name in sheet or name in annotations else name
        if column not in skip:
            annotations[name] = standardised(name, sheet.text(column))
    return annotations


def standardised(column: str, values: pa.Array) -> pa.Array:
    if column not in SPELLINGS:
        return values
    coded = values.dictionary_encode()
    words = [standard(column, word) for word in coded.dictionary.to_pylist()]
    return pa.array(words, pa.string()).take(coded.indices)


def looked_up(sheet: Sheet, key: str, ids: NDArray[np.int64]) -> Annotations:
    """A release's annotations of `ids`, each from the first of its rows that has one, or ""."""
    sheet.require(key)
    sheet = sheet.where(np.asarray(pc.not_equal(sheet.text(key), "")))
    keys, found = sheet.ids(key), {}
    for name, values in annotations_of(sheet, skip=[key]).items():
        filled = np.asarray(pc.not_equal(values, ""))
        rows = Index(keys[filled]).find(ids)
        found[name] = values.filter(filled).take(pa.array(rows, mask=rows < 0)).fill_null("")
    return found


def first_filled(annotations: Mapping[str, pa.Array], *names: str) -> pa.Array:
    """For each neuron, the first of these annotations that it has. One of them must exist."""
    columns = [annotations[name] for name in names if name in annotations]
    return pc.coalesce(*(pc.if_else(pc.equal(x, ""), None, x) for x in columns)).fill_null("")


def signs_of(transmitters: pa.Array) -> NDArray[np.int8]:
    """GABA, glutamate and histamine inhibit; all else excites."""
    return np.where(pc.is_in(transmitters, pa.array(INHIBITORY)), -1, 1).astype(np.int8)
