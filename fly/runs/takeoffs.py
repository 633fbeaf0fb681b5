"""Batches of the takeoff protocol and their scores, for training and evaluation alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Array

from fly.motor.policy import Policy
from fly.motor.takeoff import Takeoff
from fly.motor.takeoff_trial import TakeoffResult, takeoff_trial
from fly.runs.batching import Trials, chunk_size, stream, trial_key
from fly.runs.console import print_table
from fly.runs.folder import Run
from fly.runs.settings import RunSettings
from fly.runs.statistics import Proportion, median

EVIDENCE = {
    "takeoff command -> legs and wings (a learned policy, not neurons)": "engineered",
    "legs and wings -> motion (flybody's anatomy, with servos for muscles)": "engineered",
}


class TakeoffTest:
    """The same trials for any policy. Another `stream_name` gives others at the same seed."""

    def __init__(self, skill: Takeoff, settings: RunSettings, stream_name: str) -> None:
        def trial(shared: tuple[Policy, Array], number: Array, active: Array) -> TakeoffResult:
            policy, seed = shared
            key = trial_key(seed, stream(stream_name), number)
            return takeoff_trial(skill, policy, key, active)

        self._settings = settings
        chunk = chunk_size(skill.body.backend, settings.trials, wanted=settings.chunk)
        self._trials = Trials(trial, chunk)

    def run(self, policy: Policy, done: Callable[[int], None] = lambda _: None) -> TakeoffResult:
        shared = policy, np.uint32(self._settings.seed)
        return self._trials.run(shared, self._settings.trials, done)


def score(results: TakeoffResult) -> dict[str, Any]:
    """`urgent` counts the urgent trials that succeed, leave fast and aim well, all at once."""
    urgent = np.asarray(results.urgency == 1)
    scores: dict[str, Any] = {"trials": len(urgent), "urgent_trials": int(urgent.sum())}
    scores |= Proportion.of(results.success).fields("success")
    if urgent.any():
        scores |= Proportion.of(results.fast_and_aimed[urgent]).fields("urgent")
    for name in ("lift_off_ms", "speed_cm_s", "aim_error_deg"):
        scores[f"urgent_median_{name}"] = median(getattr(results, name)[urgent])
    return scores | {"struck": int(results.struck.sum()), "diverged": int(results.diverged.sum())}


def report(run: Run, results: TakeoffResult) -> dict[str, Any]:
    """Save the trials, print their table and return their scores."""
    scores, urgent = score(results), results.urgency == 1
    run.save_table("trials", {"trial": np.arange(len(urgent)), **vars(results)})
    print_table(
        ["takeoff", "result (95 % interval)"],
        [
            ["success", Proportion.of(results.success)],
            [
                "urgent: success, 10 ms, 40 cm/s and 30 deg at once",
                Proportion.of(results.fast_and_aimed[urgent]) if urgent.any() else None,
            ],
            ["urgent: median lift-off time, ms", scores["urgent_median_lift_off_ms"]],
            ["urgent: median lift-off speed, cm/s", scores["urgent_median_speed_cm_s"]],
            ["urgent: median aim error, deg", scores["urgent_median_aim_error_deg"]],
            ["struck the floor", scores["struck"]],
            ["diverged", scores["diverged"]],
        ],
    )
    return scores
