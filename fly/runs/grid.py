"""The rows of a sweep: interventions x conditions x trials, and what each row's fly is given."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np
from numpy.typing import NDArray

from fly import clock
from fly.brain import Interventions
from fly.brain.treatments import Treatment
from fly.controls import TAPE_TICKS, TAPED, Control
from fly.errors import InputError, require_range
from fly.loop import Loop
from fly.runs.batching import MAX_TRIALS, stream

PLAIN, ON_TAPE = "plain", "taped"
OTHER_BRAINS = "rewired", "silenced", "no_transmission"


class Condition(Protocol):
    """A dataclass whose fields label its trials."""

    @property
    def arm(self) -> str:
        """One of `CONTROLS`, or of the experiment's own."""
        ...

    def stimulus(self) -> str:
        """Conditions with the same stimulus, such as the arms of one, share their random draws."""
        ...

    def plan(self) -> Any:
        """The pytree that the trial gets."""
        ...


class Given(NamedTuple):
    """For one fly."""

    plan: Any
    stimulus: Any
    control: Control
    shuffled: Any  # its tape is
    trial: Any = None
    treatment: Treatment | None = None  # if the flies differ in it


def batch_of(arm: str) -> str:
    """Arms that need another brain, a second world or two passes can't share a batch."""
    return ON_TAPE if arm in TAPED else arm if arm in (*OTHER_BRAINS, "open_loop") else PLAIN


def own_interventions(conditions: Sequence[Condition]) -> list[Interventions]:
    """If conditions have `interventions()`, the distinct ones. Their loop is built with these."""
    methods = (getattr(each, "interventions", None) for each in conditions)
    return [*dict.fromkeys(method() for method in methods if callable(method))]


class Grid:
    def __init__(self, variants: int, conditions: Sequence[Condition], trials: int) -> None:
        self._variants: NDArray | None = None  # by condition, if each has its own
        if own := own_interventions(conditions):
            if len(own) != variants:
                raise InputError("These conditions need a loop with their own interventions.")
            places = {each: place for place, each in enumerate(own)}
            self._variants = np.array([places[own_interventions([x])[0]] for x in conditions])
        self.shape, self._conditions = (1 if own else variants, len(conditions), trials), conditions
        self.size = math.prod(self.shape)
        require_range("trials x conditions", self.size, 1, MAX_TRIALS)
        each = [
            Given(x.plan(), stream(x.stimulus()), Control.of(x.arm), x.arm == "time_shuffled")
            for x in conditions
        ]
        self._given = jax.tree.map(lambda *rows: np.array(rows), *each)

    def batches(self, rows: NDArray | None = None) -> dict[str, NDArray]:
        """These rows, or all, by the batch that they run in."""
        rows = np.arange(self.size) if rows is None else rows
        names = np.array([batch_of(each.arm) for each in self._conditions])
        conditions = np.unravel_index(rows, self.shape)[1]
        found = {name: rows[(names == name)[conditions]] for name in dict.fromkeys(names.tolist())}
        return {name: own for name, own in found.items() if own.size}

    def variants(self, rows: NDArray) -> NDArray:
        """The places of these rows' treatments among their loop's."""
        variant, condition, _ = np.unravel_index(rows, self.shape)
        return variant if self._variants is None else self._variants[condition]

    def given(self, loop: Loop, batch: str, rows: NDArray) -> Given:
        _, condition, trial = np.unravel_index(rows, self.shape)
        given = jax.tree.map(lambda x: x[condition], self._given)
        blank = (
            np.zeros((len(rows), TAPE_TICKS, *loop.input_shape), "f4") if batch == ON_TAPE else None
        )
        treatments = loop.treatments
        return given._replace(
            control=given.control.replace(tape=blank, open_loop=batch == "open_loop"),
            trial=trial.astype(np.int32),
            treatment=treatments.batch(self.variants(rows)) if len(treatments) > 1 else None,
        )

    def labels(self, rows: NDArray) -> dict[str, NDArray]:
        variant, condition, trial = np.unravel_index(rows, self.shape)
        labels = {"variant": variant} if self.shape[0] > 1 else {}
        for name in vars(self._conditions[0]):
            labels[name] = np.array([getattr(each, name) for each in self._conditions])[condition]
        return labels | {"trial": trial}


def record_and_play(
    seed: int, call: Callable[[Given], dict], given: Given, tick_s: float = clock.TICK_S
) -> dict[str, NDArray]:
    """Run a chunk intact, then on the input that was recorded."""
    recorded = call(given)
    tape, ticks = np.array(recorded["_tape"]), recorded["_ticks"]
    if ticks.max() > TAPE_TICKS:
        limit_s = TAPE_TICKS * tick_s
        raise InputError(f"The arms {' and '.join(TAPED)} take trials of up to {limit_s:.0f} s.")
    for row in np.flatnonzero(given.shuffled):
        random = np.random.RandomState([seed, given.stimulus[row], given.trial[row]])
        random.shuffle(tape[row, : ticks[row]])
    control = given.control.replace(playing=np.ones(len(tape), bool), tape=tape)
    played = call(given._replace(control=control))
    same = played["_digest"] == recorded["_digest"]
    kept = {name: x for name, x in played.items() if name not in ("_tape", "_ticks", "_digest")}
    return kept | {"spikes_as_recorded": same}
