"""The rows of a sweep: interventions x conditions x trials, and what each row's fly is given."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import PRNGKeyArray
from numpy.typing import NDArray

from fly.batch.chunks import MAX_TRIALS, stream, trial_key
from fly.batch.condition import Condition, labels_of
from fly.brain import Interventions
from fly.errors import InputError, require_range
from fly.loop import Category, Loop
from fly.loop.controls import MAX_RECORDED_TICKS, PLAYBACK_ARMS, SHUFFLED_FIELDS, TREATED, Control
from fly.loop.variants import Parameters

PLAIN, PLAYBACK = "plain", "playback"  # the names of two of the batches that a sweep may need
OTHER_BRAINS = "rewired", "silenced", "no_transmission", TREATED

Shared = tuple[Loop, np.uint32]  # All flies of a batch get the same loop and the same seed.


def shared_parts(loop: Loop, seed: int) -> Shared:
    """The parts that all flies of a batch share.

    The list of variants is left out. Each fly is given its own variant's parameters, so one
    compiled program serves any list.
    """
    return loop.replace(variants=None), np.uint32(seed)


class FlyInputs(NamedTuple):
    """What one fly of a batch is given, besides the shared parts."""

    plan: Any
    stimulus: Any  # This number and the trial's number seed the fly's random draws.
    control: Control
    shuffled: Any  # whether the recorded input is shuffled before it is played
    constant: Any  # whether it is replaced by its mean
    trial: Any = None
    parameters: Parameters | None = None  # None if the loop has only one variant

    def loop_and_key(self, shared: Shared) -> tuple[Loop, PRNGKeyArray]:
        """The loop with this fly's control and parameters, and the key of its trial."""
        loop, seed = shared
        loop = loop.with_parameters(self.parameters) if self.parameters else loop
        key = trial_key(seed, self.stimulus, self.trial)
        if self.control.shuffled_fields:
            own_key = jax.random.fold_in(key, stream(SHUFFLED_FIELDS))
            loop = loop.replace(senses=loop.senses.with_shuffled_fields(own_key))
        return loop.replace(control=self.control), key


def batch_of(arm: str) -> str:
    """The name of the batch that an arm runs in.

    An arm that needs another brain, eye or world, or two passes, can't join the plain batch.
    """
    if arm in PLAYBACK_ARMS:
        return PLAYBACK
    return arm if arm in (*OTHER_BRAINS, "open_loop", SHUFFLED_FIELDS) else PLAIN


def own_interventions(conditions: Sequence[Condition]) -> list[Interventions]:
    """The distinct `interventions()` of conditions that define them, to build their loop with."""
    methods = (getattr(each, "interventions", None) for each in conditions)
    return [*dict.fromkeys(method() for method in methods if callable(method))]


def _stacked(*rows: Any) -> NDArray | Category:
    if not isinstance(rows[0], str):
        return np.array(rows)
    words, indices = np.unique(rows, return_inverse=True)
    return Category(indices.astype(np.int32), tuple(words.tolist()))  # type: ignore[arg-type]


class Grid:
    """The rows of a sweep, ordered by variant, then by condition, then by trial."""

    def __init__(self, variants: int, conditions: Sequence[Condition], trials: int) -> None:
        # If the conditions have their own interventions, this holds the variant of each.
        self._variants: NDArray | None = None
        if own := own_interventions(conditions):
            if len(own) != variants:
                raise InputError("These conditions need a loop with their own interventions.")
            indices = {each: index for index, each in enumerate(own)}
            self._variants = np.array([indices[own_interventions([x])[0]] for x in conditions])
        self.shape, self._conditions = (1 if own else variants, len(conditions), trials), conditions
        self.size = math.prod(self.shape)
        require_range("trials x conditions", self.size, 1, MAX_TRIALS)
        each = [
            FlyInputs(
                x.plan(),
                stream(x.stimulus()),
                Control.of(x.arm),
                shuffled=x.arm == "time_shuffled",
                constant=x.arm == "constant_rate",
            )
            for x in conditions
        ]
        self._given = jax.tree.map(_stacked, *each)

    def batches(self, rows: NDArray | None = None) -> dict[str, NDArray]:
        """Group these rows, or by default all rows, by the batch that they run in."""
        rows = np.arange(self.size) if rows is None else rows
        names = np.array([batch_of(each.arm) for each in self._conditions])
        conditions = np.unravel_index(rows, self.shape)[1]
        found = {name: rows[(names == name)[conditions]] for name in dict.fromkeys(names.tolist())}
        return {name: own for name, own in found.items() if own.size}

    def variants(self, rows: NDArray) -> NDArray:
        """For each of these rows, the index of its variant among the loop's variants."""
        variant, condition, _ = np.unravel_index(rows, self.shape)
        return variant if self._variants is None else self._variants[condition]

    def given(
        self, loop: Loop, batch: str, rows: NDArray, ticks: int = MAX_RECORDED_TICKS
    ) -> FlyInputs:
        """The inputs of the flies in these rows of `batch`. A recording has room for `ticks`."""
        _, condition, trial = np.unravel_index(rows, self.shape)
        given, variants = jax.tree.map(lambda x: x[condition], self._given), loop.variants
        shape = len(rows), ticks, *loop.senses.input_shape
        control = given.control.replace(
            recorded_input=np.zeros(shape, np.float32) if batch == PLAYBACK else None,
            open_loop=batch == "open_loop",
            shuffled_fields=batch == SHUFFLED_FIELDS,
        )
        return given._replace(
            control=control,
            trial=trial.astype(np.int32),
            parameters=variants.parameters(self.variants(rows)) if len(variants) > 1 else None,
        )

    def labels(self, rows: NDArray) -> dict[str, NDArray]:
        """The columns that identify these rows: the variant, the condition and the trial."""
        variant, condition, trial = np.unravel_index(rows, self.shape)
        labels = {"variant": variant} if self.shape[0] > 1 else {}
        each = [labels_of(x) for x in self._conditions]
        labels |= {name: np.array([x[name] for x in each])[condition] for name in each[0]}
        return labels | {"trial": trial}
