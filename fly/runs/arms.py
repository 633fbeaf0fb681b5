"""Each arm of a sweep against `intact`. Arms share their random draws, so trials are paired."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fly.protocols.encounter import OUTCOMES
from fly.protocols.protocol import Columns
from fly.runs.console import print_table
from fly.runs.grid import Condition
from fly.runs.statistics import Mean, Proportion, change_percent

Row = dict[str, Any]


def compare(trials: Columns, conditions: Sequence[Condition], measures: Sequence[str]) -> Row:
    """By arm and measure: its value and its change from `intact`, pooled and by stimulus.

    A measure is a column or an outcome. A change in a share is in percentage points.
    """
    intact = _by_stimulus(conditions, "intact")
    found: Row = {}
    for arm in dict.fromkeys(each.arm for each in conditions):
        own = _by_stimulus(conditions, arm)
        paired = [name for name in own if name in intact and arm != "intact"]
        found[arm] = {"trials": int((trials["arm"] == arm).sum())}
        for measure in measures:
            is_outcome = measure in OUTCOMES and measure not in trials
            column = trials["outcome"] == measure if is_outcome else trials[measure]
            values, share = column.reshape(len(conditions), -1), column.dtype == bool
            changes = {x: values[own[x]].astype(float) - values[intact[x]] for x in paired}
            result = found[arm][measure] = _value(values[[*own.values()]].ravel())
            if changes:
                result["change"] = _change(np.hstack([*changes.values()]), share)
                result["change_by_stimulus"] = {k: _change(x, share) for k, x in changes.items()}
    return found


def _by_stimulus(conditions: Sequence[Condition], arm: str) -> dict[str, int]:
    """The places of an arm's conditions. Those that share a stimulus are numbered, in order."""
    found, seen = {}, Counter[str]()
    for place, each in enumerate(conditions):
        if each.arm == arm:
            seen[name := each.stimulus()] += 1
            found[name if seen[name] == 1 else f"{name} #{seen[name]}"] = place
    return found


def _mean(values: NDArray) -> Row:
    """Of the trials that have a value."""
    known = values[np.isfinite(values)].astype(float)
    mean = Mean.of(known)._asdict() if known.size else dict.fromkeys(Mean._fields)
    return {**mean, "trials": known.size}


def _value(values: NDArray) -> Row:
    return Proportion.of(values)._asdict() if values.dtype == bool else _mean(values)


def _change(changes: NDArray, share: bool) -> Row:
    return change_percent(changes)._asdict() | {"trials": changes.size} if share else _mean(changes)


def show(by_arm: Row, measures: Sequence[str]) -> None:
    def text(row: Row | None) -> Any:
        if row is None or not row["trials"]:
            return None
        return Proportion(**row) if "rate" in row else Mean(*(row[x] for x in Mean._fields))

    def cells(result: Row) -> list[Any]:
        own = {name: x for name, x in result.items() if not name.startswith("change")}
        return [text(own), text(result.get("change"))]

    if measures and len(by_arm) > 1:
        print_table(
            ["arm", *(x for name in measures for x in (f"{name} (95 % interval)", "less intact"))],
            [[arm, *(x for y in measures for x in cells(row[y]))] for arm, row in by_arm.items()],
        )
