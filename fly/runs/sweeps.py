"""Sweeps of a closed-loop protocol over conditions."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from fly.body import make_body
from fly.brain import Interventions
from fly.connectome import Connectome
from fly.errors import require_range
from fly.loop import Loop
from fly.motor.pilot import Pilot
from fly.motor.readout import Reflex
from fly.protocols.encounter import OUTCOMES
from fly.runs import trying
from fly.runs.batching import MAX_TRIALS, Trials, chunk_size, stream, trial_key
from fly.runs.compilation import KEPT_PROGRAMS
from fly.runs.console import progress
from fly.runs.folder import Run
from fly.runs.settings import BrainSettings, MotorSettings
from fly.senses.looming import EyeConfig

Trial = Callable[[Loop, Any, PRNGKeyArray, Array], dict[str, Array]]


class Condition(Protocol):
    """A dataclass whose fields label its trials."""

    def stimulus(self) -> str:
        """Conditions with the same stimulus, such as the arms of one, share their random draws."""
        ...

    def plan(self) -> Any:
        """The pytree that the trial gets."""
        ...


@dataclass(frozen=True, kw_only=True)
class LoopSettings(BrainSettings, MotorSettings):
    eye: EyeConfig

    def loop(
        self,
        connectome: Connectome,
        reflex: Reflex,
        interventions: Interventions | Sequence[Interventions],
        census: bool = False,
    ) -> Loop:
        pilot = Pilot.load(make_body(self.backend), self.policy)
        return Loop.build(
            connectome, pilot, reflex, None, self.neuron, self.eye, interventions, census
        )


@functools.lru_cache(KEPT_PROGRAMS)
def _compiled(trial: Trial, backend: str, chunk: int, fly_bytes: int, _structure: Any) -> Trials:
    def planned(shared: tuple, row: tuple, active: Array) -> dict[str, Array]:
        (loop, seed), ((plan, stimulus), number, treatment) = shared, row
        loop = loop if treatment is None else loop.replace(treatment=treatment)
        return trial(loop, plan, trial_key(seed, stimulus, number), active)

    return Trials(planned, backend, chunk, fly_bytes)


class Sweeper:
    """Sweeps of one loop, in chunks of one size."""

    def __init__(self, trial: Trial, loop: Loop, flies: int, chunk: int | None = None) -> None:
        backend, fly_bytes = loop.pilot.motor.body.backend, loop.brain.kernel.bytes_per_fly()
        # Each fly's treatment is an argument. The list of them would only make programs differ.
        self._treatments, self._loop = loop.treatments, loop.replace(treatments=None)
        size = chunk_size(backend, flies, fly_bytes, chunk)
        self._trials = _compiled(trial, backend, size, fly_bytes, jax.tree.structure(self._loop))

    def run(
        self,
        conditions: Sequence[Condition],
        trials: int,
        seed: int = 0,
        done: Callable[[int], None] = lambda _: None,
    ) -> dict[str, NDArray]:
        treatments = self._treatments
        shape = len(treatments), len(conditions), trials
        require_range("trials x conditions", total := math.prod(shape), 1, MAX_TRIALS)
        each_plan = [(each.plan(), stream(each.stimulus())) for each in conditions]
        plans = jax.tree.map(lambda *rows: np.array(rows), *each_plan)

        def rows(numbers: NDArray) -> tuple:
            variant, condition, trial = np.unravel_index(numbers, shape)
            treatment = treatments.batch(variant) if len(treatments) > 1 else None
            return jax.tree.map(lambda x: x[condition], plans), trial.astype(np.int32), treatment

        results = self._trials.run((self._loop, np.uint32(seed)), total, done, rows)
        variant, condition, trial = np.unravel_index(np.arange(total), shape)
        labels = {"variant": variant} if len(treatments) > 1 else {}
        for name in vars(conditions[0]):
            labels[name] = np.array([getattr(each, name) for each in conditions])[condition]
        outcome = np.array(OUTCOMES)[results.pop("outcome")]
        return {**labels, "trial": trial, "outcome": outcome, **results}


def sweep(
    trial: Trial,
    loop: Loop,
    conditions: Sequence[Condition],
    trials: int,
    seed: int = 0,
    chunk: int | None = None,
    done: Callable[[int], None] = lambda _: None,
) -> dict[str, NDArray]:
    """`trials` trials in each condition, as columns with a row for each trial.

    If the loop has several interventions, each is swept, and the column `variant` numbers them.
    """
    flies = len(loop.treatments) * len(conditions) * trials
    require_range("trials x conditions", flies, 1, MAX_TRIALS)
    return Sweeper(trial, loop, flies, chunk).run(conditions, trials, seed, done)


def start_run(run: Run, loop: Loop) -> None:
    connectome = loop.treatments.connectome
    evidence = {
        "object and pose -> looming neurons (a rule)": "engineered",
        "looming -> descending neurons (the connectome's wiring)": connectome.evidence,
        **loop.treatments.variants[0].evidence(),
        "descending neurons -> whether, when and which way (a rule)": "engineered",
        **trying.EVIDENCE,
    }
    run.start(evidence, connectome, loop.pilot.digests())


def run_sweep(
    trial: Trial,
    conditions: Sequence[Condition],
    make_reflex: Callable[[Connectome], Reflex],
    settings: LoopSettings,
    run: Run,
) -> dict[str, NDArray]:
    """Start a command's run, sweep, and save the trials."""
    flies = len(conditions) * settings.trials
    require_range("trials x conditions", flies, 1, MAX_TRIALS)
    connectome = settings.connectome.load()
    loop = settings.loop(connectome, make_reflex(connectome), settings.interventions())
    start_run(run, loop)
    with progress(run.name, flies, "flies") as done:
        trials = sweep(
            trial, loop, conditions, settings.trials, settings.seed, settings.chunk, done
        )
    run.save_table("trials", trials)
    return trials
