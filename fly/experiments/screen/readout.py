"""A screen for the cell types that change the rate of a readout, in a brain with no body."""

import logging

import numpy as np

from fly import clock
from fly.brain import CompiledInterventions, Interventions
from fly.brain.interventions import label_of
from fly.columns import Row
from fly.connectome import Connectome, required, warn_of_unlike_twins
from fly.experiments.activation.activation import Activation
from fly.experiments.activation.stimuli import steps_of
from fly.experiments.screen.candidates import Candidates, rate_test, that_fire
from fly.experiments.screen.settings import ScreenSettings
from fly.runs import Mean, Run, say

log = logging.getLogger(__name__)


def of_readout(
    settings: ScreenSettings, run: Run, connectome: Connectome, candidates: Candidates
) -> tuple[Candidates, list[Row], Row]:
    """Run the screen. Returns the candidates tested, a row for each, and summary entries."""
    steps = steps_of("duration_ms", settings.duration_ms)
    readout = required(connectome, settings.readout, "readout")
    warn_of_unlike_twins(connectome, readout)
    if settings.mode == "silence":
        probe = Activation(CompiledInterventions(connectome, [settings.baseline()]), settings)
        run.require(probe.evidence() | label_of([Interventions(silence=[*candidates])]))
        (intact,) = probe.responses([steps])
        candidates = that_fire(candidates, intact.total[0] > 0)
    if settings.trials < 2:
        log.warning("Too few trials for a discovery: a test needs two or more.")
    compiled = CompiledInterventions(connectome, settings.variants(connectome, candidates))
    activation = Activation(compiled, settings, [readout], watch_all=False)
    activation.start(run)
    step_hz = 1 / (steps * clock.STEP_S)
    responses = activation.responses([steps], then_rest=True)
    rates_hz = step_hz * np.array([each.heard[0, :, 0] for each in responses])
    activation.warn_if_it_ran_away()
    numbers = np.tile(np.arange(settings.trials), len(rates_hz))
    trials = {"trial": numbers, "rate_hz": rates_hz.ravel()}
    run.save_table("trials", {"type": np.repeat(["", *candidates], settings.trials), **trials})
    rows, (baseline, *means) = [], (Mean.of(own_hz).within(0) for own_hz in rates_hz)
    for neurons, own_hz, mean in zip(candidates.values(), rates_hz[1:], means, strict=True):
        change, p = rate_test(own_hz - rates_hz[0], step_hz / len(readout))
        rates = mean.fields("rate", "hz") | change.fields("change", "hz")
        rows.append({"in_readout": bool(np.isin(neurons, readout).any()), **rates, "rate_p": p})
    baseline = baseline.if_it_varies(activation.varies(0))
    say(f"With no type changed, the readout fires at {baseline} Hz.")
    return candidates, rows, baseline.fields("baseline", "hz")
