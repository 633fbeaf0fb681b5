"""The running tally of a session's trials."""

from collections import defaultdict
from collections.abc import Callable

from fly.columns import Row


class Tally:
    """The rows of the trials so far, and their scores for each group under each treatment."""

    def __init__(self, scores: Callable[[Row], dict[str, bool]]) -> None:
        self._scores = scores
        self.rows: list[Row] = []
        self.captions: list[str] = []
        # For a group and a treatment, and then a caption, this has the successes and the trials.
        self.counts: defaultdict[tuple[int, str], dict[str, tuple[int, int]]] = defaultdict(dict)

    def add(self, row: Row) -> None:
        self.rows.append(row)
        own = self.counts[row["group"], row["treatment"]]
        for caption, success in self._scores(row).items():
            successes, trials = own.get(caption, (0, 0))
            own[caption] = successes + success, trials + 1
            self.captions += [caption] * (caption not in self.captions)

    def line(self, key: tuple[int, str]) -> list[int | str]:
        """A group and its treatment, and then their counts as text under each of the `captions`."""
        own = self.counts.get(key, {})
        return [*key, *("{}/{}".format(*own[x]) if x in own else "-" for x in self.captions)]
