"""Summaries of trials."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats
from numpy.typing import ArrayLike, NDArray


class Proportion(NamedTuple):
    """A share of trials, with its 95 % Wilson interval."""

    hits: int
    trials: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, happened: ArrayLike) -> "Proportion":
        return cls.counted(int(np.count_nonzero(happened)), np.size(happened))

    @classmethod
    def counted(cls, hits: int, trials: int) -> "Proportion":
        low, high = scipy.stats.binomtest(hits, trials).proportion_ci(method="wilson")
        return cls(hits, trials, hits / trials, float(low), float(high))

    def fields(self, name: str) -> dict[str, float]:
        return {f"{name}_rate": self.rate, f"{name}_low": self.low, f"{name}_high": self.high}

    def __str__(self) -> str:
        interval = f"{100 * self.low:.1f}-{100 * self.high:.1f}"
        return f"{self.hits}/{self.trials} = {100 * self.rate:.1f} % ({interval})"


def median(values: NDArray[np.floating]) -> float | None:
    """Of the values that are not NaN. None if there are none, or if it is infinite."""
    known = values[~np.isnan(values)]
    middle = np.median(known) if known.size else np.nan
    return round(float(middle), 3) if np.isfinite(middle) else None


def groups(
    columns: Mapping[str, NDArray], keys: Sequence[str]
) -> Iterator[tuple[dict[str, Any], dict[str, NDArray]]]:
    """Each combination of `keys`, in order of first appearance, with its rows of every column."""
    rows = defaultdict(list)
    for row, label in enumerate(zip(*(columns[key].tolist() for key in keys), strict=True)):
        rows[label].append(row)
    for label, chosen in rows.items():
        group = {name: values[chosen] for name, values in columns.items()}
        yield dict(zip(keys, label, strict=True)), group
