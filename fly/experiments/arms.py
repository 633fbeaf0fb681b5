"""Compares each arm of a sweep with the arm `intact`.

All arms use the same random draws, so their trials are compared in pairs.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fly.base.columns import Columns, Row
from fly.batch import Condition
from fly.errors import InputError
from fly.runs import Mean, Proportion, change_percent, print_table
from fly.runs.cautions import diverged_in

# The outcomes of a fly that an object comes at. The first that applies counts.
OUTCOMES = "hit", "diverged", "crashed", "escaped"


def columns_of(trials: Columns, measures: Sequence[str]) -> dict[str, NDArray]:
    """The values of each measure in every trial.

    A measure names a column or an outcome. A column of strings gives one boolean measure for each
    string that occurs in it. A fly that diverged has a value only for the outcomes.
    """
    found, outcomes = {}, np.asarray(trials.get("outcome", ()))
    diverged = diverged_in(trials)
    for name in measures:
        if name not in trials and outcomes.dtype.kind == "U" and name in {*OUTCOMES, *outcomes}:
            found[name] = outcomes == name
        elif name not in trials or np.ndim(trials[name]) != 1:
            raise InputError(
                f"The measure {name} must be a column with one value for each trial. The columns:"
                f" {', '.join(trials)}."
            )
        elif trials[name].dtype.kind == "U":
            words = np.unique(np.ma.compressed(trials[name]))
            found |= {f"{name} {x}": trials[name] == x for x in words}
        else:
            found[name] = np.ma.masked_where(diverged & (name != "diverged"), trials[name])
    return found


def compare(
    trials: Columns, conditions: Sequence[Condition], measures: Sequence[str], varies: bool = True
) -> Row:
    """For each arm and measure, its value and its change from `intact`.

    The change is given both pooled and for each stimulus. A change in a fraction is in percentage
    points. If `varies` is false, a condition's trials are all alike and there are no intervals.
    """
    intact, columns = _by_stimulus(conditions, "intact"), columns_of(trials, measures)
    found: Row = {}
    for arm in dict.fromkeys(each.arm for each in conditions):
        own = _by_stimulus(conditions, arm)
        paired = [name for name in own if name in intact and arm != "intact"]
        found[arm] = {"trials": int((trials["arm"] == arm).sum())}
        graphs = _graphs(trials, len(conditions), own) if arm == "rewired" else None
        for measure, column in columns.items():
            values, boolean = column.reshape(len(conditions), -1), column.dtype == bool
            changes = {x: values[own[x]].astype(float) - values[intact[x]] for x in paired}
            result = found[arm][measure] = value_of(
                values[[*own.values()]], varies, graphs, measure
            )
            if changes:
                result["change"] = _change(
                    np.ma.stack([*changes.values()]), boolean, varies, graphs
                )
                result["change_by_stimulus"] = {
                    name: _change(x, boolean, varies, graphs) for name, x in changes.items()
                }
    return found


def _graphs(trials: Columns, conditions: int, own: dict[str, int]) -> NDArray | None:
    """The rewired graph that each trial used, or None unless there are several rewirings.

    A given trial uses the same graph in every condition.
    """
    if "rewiring" not in trials:
        return None
    return np.asarray(trials["rewiring"].reshape(conditions, -1)[next(iter(own.values()))])


def _by_stimulus(conditions: Sequence[Condition], arm: str) -> dict[str, int]:
    """The index of each of an arm's conditions, by the name of its stimulus.

    If several conditions have the same stimulus, the later ones are numbered in order.
    """
    found, seen = {}, Counter[str]()
    for index, each in enumerate(conditions):
        if each.arm == arm:
            seen[name := each.stimulus()] += 1
            found[name if seen[name] == 1 else f"{name} #{seen[name]}"] = index
    return found


def _mean(values: NDArray) -> Row:
    """The mean and its interval, over the trials that have a finite value."""
    known = np.ma.compressed(values).astype(float)
    known = known[np.isfinite(known)]
    mean = Mean.of(known)._asdict() if known.size else dict.fromkeys(Mean._fields)
    return {**mean, "trials": known.size}


def value_of(
    values: NDArray, varies: bool = True, graphs: NDArray | None = None, name: str = ""
) -> Row:
    """The fraction of booleans that are true, or the mean of numbers, with its interval.

    The last axis of `values` is the trial. `graphs` says which rewired graph each trial used.
    The interval stays from 0 to 100 if the measure's `name` says that it is a percentage.
    """
    if values.dtype == bool and np.ma.count(values):
        row = _over_graphs(Proportion.of(values)._asdict(), values, graphs, 0, 1)
    else:
        known = np.ma.compressed(values)
        counts = values.dtype.kind in "iu" and (known >= 0).all()
        limits = (0 if counts else -np.inf, np.inf)
        if name.endswith("_percent") and ((known >= 0) & (known <= 100)).all():
            limits = 0, 100
        row = _over_graphs(_mean(values), values, graphs, *limits)
    return row if varies else row | {"low": None, "high": None}


def _change(changes: NDArray, share: bool, varies: bool, graphs: NDArray | None) -> Row:
    if share and (known := np.ma.compressed(changes)).size:
        row = change_percent(known)._asdict() | {"trials": known.size}
        row = _over_graphs(row, 100 * changes, graphs, -100, 100)
    else:
        row = _over_graphs(_mean(changes), changes, graphs, -np.inf, np.inf)
    return row if varies else row | {"low": None, "high": None}


def _over_graphs(
    row: Row, values: NDArray, graphs: NDArray | None, least: float, most: float
) -> Row:
    """Widen an interval over trials so that it covers the spread between rewired graphs.

    That spread is Student's interval over the graphs' means. With or without several graphs, the
    result is clipped to the range from `least` to `most`.
    """
    if row["low"] is None:
        return row
    if graphs is not None:
        means = {str(x): _mean(values[..., graphs == x])["mean"] for x in np.unique(graphs)}
        across = _mean(np.array([*means.values()], float))
        if across["low"] is not None:
            row |= {"low": min(row["low"], across["low"]), "high": max(row["high"], across["high"])}
        row["by_rewiring"] = means
    return row | {"low": float(max(row["low"], least)), "high": float(min(row["high"], most))}


def text_of(row: Row | None, trials: int) -> str | None:
    """A value or a change as a table shows it, with its count if some of `trials` lack it."""
    if row is None or not row["trials"]:
        return None
    if "rate" not in row:
        count = f", n = {row['trials']}" * (row["trials"] < trials)
        return f"{Mean(*(row[x] for x in Mean._fields))}{count}"
    if row["low"] is None:
        return f"{row['hits']}/{row['trials']}"
    return str(Proportion(*(row[x] for x in Proportion._fields)))


def show(by_arm: Row) -> None:
    measures = [name for name in next(iter(by_arm.values())) if name != "trials"]

    lines = [
        [name, arm, *(text_of(x, row["trials"]) for x in (row[name], row[name].get("change")))]
        for name in measures
        for arm, row in by_arm.items()
    ]
    if measures and len(by_arm) > 1:
        print_table(["measure", "arm", "over all conditions (95 % interval)", "less intact"], lines)


def finding(by_arm: Row) -> str:
    """The first measure in each arm, pooled over its conditions."""
    if not (measures := [name for name in next(iter(by_arm.values())) if name != "trials"]):
        return ""
    texts = [f"{arm} {text_of(x[measures[0]], x['trials'])}" for arm, x in by_arm.items()]
    return f"Over all conditions, {measures[0]}: {'; '.join(texts)}."
