"""Sweeps of a closed-loop protocol over conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from fly.body import make_body
from fly.connectome import Connectome
from fly.errors import InputError, require_range
from fly.loop import Loop
from fly.motor.pilot import Pilot
from fly.motor.readout import Reflex
from fly.protocols.encounter import OUTCOMES
from fly.runs import trying
from fly.runs.batching import MAX_TRIALS, Trials, chunk_size, stream, trial_key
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

    def require_distinct(self, *names: str) -> None:
        for name in names:
            values = getattr(self, name)
            if not values or len(set(values)) < len(values):
                raise InputError(f"{name} must list one value or more, each once.")


def sweep(
    trial: Trial,
    loop: Loop,
    conditions: Sequence[Condition],
    trials: int,
    seed: int = 0,
    chunk: int | None = None,
    done: Callable[[int], None] = lambda _: None,
) -> dict[str, NDArray]:
    """`trials` trials in each condition, as columns with a row for each trial."""

    def numbered(shared: tuple, number: Array, active: Array) -> dict[str, Array]:
        loop, plans, seed, trials = shared
        plan, stimulus = jax.tree.map(lambda rows: rows[number // trials], plans)
        return trial(loop, plan, trial_key(seed, stimulus, number % trials), active)

    total = len(conditions) * trials
    require_range("trials x conditions", total, 1, MAX_TRIALS)
    plans = [(each.plan(), stream(each.stimulus())) for each in conditions]
    shared = loop, jax.tree.map(lambda *rows: np.array(rows), *plans), np.uint32(seed), trials
    backend = loop.pilot.motor.body.backend
    size = chunk_size(backend, total, loop.brain.kernel.bytes_per_fly(), chunk)
    results = Trials(numbered, size).run(shared, total, done)
    labels = {
        name: np.repeat([getattr(each, name) for each in conditions], trials)
        for name in vars(conditions[0])
    }
    outcome = np.array(OUTCOMES)[results.pop("outcome")]
    return {**labels, "trial": np.arange(total) % trials, "outcome": outcome, **results}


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
    reflex, pilot = (
        make_reflex(connectome),
        Pilot.load(make_body(settings.backend), settings.policy),
    )
    loop = Loop.build(connectome, pilot, reflex, settings.silence, settings.neuron, settings.eye)
    evidence = {
        "object and pose -> looming neurons (a rule)": "engineered",
        "looming -> descending neurons (the connectome's wiring)": connectome.evidence,
        "descending neurons -> whether, when and which way (a rule)": "engineered",
        **trying.EVIDENCE,
    }
    run.start(evidence, connectome, pilot.digests())
    with progress(run.name, flies, "flies") as done:
        trials = sweep(
            trial, loop, conditions, settings.trials, settings.seed, settings.chunk, done
        )
    run.save_table("trials", trials)
    return trials
