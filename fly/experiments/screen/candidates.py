"""The candidates of a screen, and paired tests with control of false discoveries."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from fly.connectome import Connectome
from fly.errors import InputError, suggest
from fly.runs import Mean

log = logging.getLogger(__name__)

Candidates = dict[str, NDArray[np.intp]]


def candidates_among(connectome: Connectome, neurons: NDArray[np.intp], by: str) -> Candidates:
    """Group neurons into candidates by an annotation, or take them one by one if `by` is `id`.

    Neurons that lack the annotation are left out.
    """
    by = connectome.annotation_name(by.lower())
    if by != "id" and by not in connectome.annotations:
        raise InputError(
            f"The connectome {connectome.name} has no annotation `{by}` to group neurons by."
            f"{suggest(by, connectome.annotations)} by=id screens them one by one."
        )
    names = connectome.ids.astype(str) if by == "id" else connectome.annotation(by)
    groups = defaultdict(list)
    for neuron in neurons:
        groups[str(names[neuron])].append(neuron)
    if unnamed := groups.pop("", None):
        log.warning("%d neurons have no %s, and are left out.", len(unnamed), by)
    if not groups:
        raise InputError(f"None of the neurons to screen has a {by}.")
    return {name: np.array(groups[name]) for name in sorted(groups)}


def that_fire(candidates: Candidates, fired: NDArray[np.bool_]) -> Candidates:
    """The candidates that have a neuron that fired.

    Silencing any other could change nothing, since paired trials have the same random draws.
    """
    firing = {name: neurons for name, neurons in candidates.items() if fired[neurons].any()}
    if not firing:
        raise InputError("None of the neurons to screen fires in intact trials.")
    return firing


def rate_test(changes: NDArray[np.floating], step: float) -> tuple[Mean, float]:
    """The mean change and the two-sided p of a paired t-test, for rates in multiples of `step`.

    Spike counts often change by the same amount in every trial. So the variance is taken to be no
    less than that of rounding two rates to the step.
    """
    if len(changes) < 2:
        return Mean.of(changes), 1.0
    sd, pairs = max(changes.std(ddof=1), step / math.sqrt(6)), len(changes)
    t = abs(changes.mean()) / sd * math.sqrt(pairs)
    return Mean.around(changes.mean(), sd, pairs), float(2 * scipy.stats.t.sf(t, pairs - 1))


def sign_test(changes: NDArray) -> float:
    """The p of an exact, two-sided sign test that leaves out ties.

    On outcomes of 0 or 1 it is McNemar's test.
    """
    ups, downs = (changes > 0).sum(), (changes < 0).sum()
    return min(float(2 * scipy.stats.binom.cdf(min(ups, downs), ups + downs, 0.5)), 1.0)


def mark_discoveries(rows: Sequence[dict[str, Any]], measure: str, fdr: float) -> None:
    """Add to each row the Benjamini-Hochberg q of its `<measure>_p`, and mark the discoveries."""
    q_values = scipy.stats.false_discovery_control([row[f"{measure}_p"] for row in rows])
    for row, q in zip(rows, q_values.tolist(), strict=True):
        row |= {f"{measure}_q": q, f"{measure}_discovery": q <= fdr}


def pairs_needed(candidates: int, fdr: float) -> int:
    """The fewest pairs of trials with which a sign test can discover one lone effect.

    It assumes that every pair changes in the same direction.
    """
    return math.ceil(math.log2(2 * candidates / fdr))
