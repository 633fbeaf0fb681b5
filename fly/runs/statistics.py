"""Summaries of trials."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray


class Proportion(NamedTuple):
    """A fraction of trials, with its 95 % Wilson interval."""

    hits: int
    trials: int
    rate: float
    low: float
    high: float

    @classmethod
    def of(cls, happened: ArrayLike) -> "Proportion":
        """The fraction of these booleans that are true."""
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


class Mean(NamedTuple):
    """A mean over trials, with its 95 % interval by Student's t. One trial gives no interval."""

    mean: float
    low: float | None
    high: float | None

    @classmethod
    def of(cls, values: NDArray) -> "Mean":
        """The mean of these values, which come from independent trials."""
        sd = values.std(ddof=1) if len(values) > 1 else np.nan
        return cls.around(values.mean(), sd, len(values))

    @classmethod
    def around(cls, mean: float, sd: float, trials: int) -> "Mean":
        mean, reach = float(mean), float(half_interval(sd, trials))
        return cls(mean, mean - reach, mean + reach) if trials > 1 else cls(mean, None, None)

    @classmethod
    def in_row(cls, row: Mapping[str, Any], name: str = "rate", unit: str = "hz") -> "Mean":
        """Read a mean and its interval back from a row that `fields` made."""
        return cls(*(row[f"{name}{end}_{unit}"] for end in ("", "_low", "_high")))

    def within(self, least: float, most: float = math.inf) -> "Mean":
        """Clip the interval to the values that are possible. A rate, for one, can't be negative."""
        if self.low is None or self.high is None:
            return self
        return Mean(self.mean, max(self.low, float(least)), min(self.high, float(most)))

    def if_it_varies(self, varies: bool) -> "Mean":
        """Drop the interval unless the trials can vary, since identical trials count as one."""
        return self if varies else Mean(self.mean, None, None)

    def fields(self, name: str, unit: str) -> dict[str, float | None]:
        return dict(zip([f"{name}{x}_{unit}" for x in ("", "_low", "_high")], self, strict=True))

    def text(self, places: int = 1) -> str:
        interval = "" if self.low is None else f" ({self.low:.{places}f} to {self.high:.{places}f})"
        return f"{self.mean:.{places}f}{interval}"

    def __str__(self) -> str:
        return self.text()


def change_percent(changes: NDArray) -> Mean:
    """The change in a proportion between paired trials, in percentage points.

    `changes` holds -1, 0 or 1 for each pair. The 95 % interval is that of Bonett and Price (2012).
    """
    pairs = len(changes) + 2
    up, down = ((changes > 0).sum() + 1) / pairs, ((changes < 0).sum() + 1) / pairs
    reach = scipy.stats.norm.ppf(0.975) * math.sqrt((up + down - (up - down) ** 2) / pairs)
    ends = np.clip([up - down - reach, up - down + reach], -1, 1)
    mean = changes.mean()
    return Mean(*(100 * float(x) for x in (mean, min(ends[0], mean), max(ends[1], mean))))


def half_interval(sd: ArrayLike, trials: int) -> NDArray[np.float64]:
    return scipy.stats.t.ppf(0.975, trials - 1) * np.asarray(sd) / np.sqrt(trials)


def median(values: NDArray[np.floating]) -> float | None:
    """The median of the values that are not NaN, or None if there are none or it is infinite."""
    known = values[~np.isnan(values)]
    middle = np.median(known) if known.size else np.nan
    return round(float(middle), 3) if np.isfinite(middle) else None


def groups(
    columns: Mapping[str, NDArray], keys: Sequence[str]
) -> Iterator[tuple[dict[str, Any], dict[str, NDArray]]]:
    """Group the rows by `keys`. Yield each group's labels and columns, in order of appearance."""
    rows = defaultdict(list)
    for row, label in enumerate(zip(*(columns[key].tolist() for key in keys), strict=True)):
        rows[label].append(row)
    for label, chosen in rows.items():
        group = {name: values[chosen] for name, values in columns.items()}
        yield dict(zip(keys, label, strict=True)), group
