"""A program that passes with commit 6347335. It must never be adapted to a later flyloop."""

import jax
import numpy as np

from fly.body import make_body
from fly.brain import LIF, Interventions, Scale, make_brain
from fly.connectome import load_connectome, select
from fly.connectome.circuit import cut_circuit
from fly.controls import Controls
from fly.latency import Latency
from fly.loop import Loop
from fly.motor.escape import Escape, EscapeConfig
from fly.motor.pilot import Pilot
from fly.protocols.swatter import Condition, swat
from fly.runs.sweeps import sweep
from fly.senses.looming import EyeConfig

connectome = load_connectome("synthetic", None, {"mine": "LC4"}, False)
driven, watched = select(connectome, "role:mine"), select(connectome, "DNp04")
brain = make_brain(connectome, driven, watched, LIF(), "native")
_, spikes = brain.advance(brain.init(jax.random.key(0)), steps=1000, rates_hz=100.0)
assert spikes.counts.tolist() == [13, 13]
assert cut_circuit(connectome, ["LC4"], ["DNp01"], 0).size == 6


def trial(loop, plan, key, active):
    fly, row = swat(loop, plan, key, active)
    return fly, row | {"away": row["outcome"] == 3, "moves": fly.moves}


variants = [Interventions(), Interventions(scale=[Scale(0)])]
parts = connectome, Pilot.load(make_body("native")), Escape.build(connectome, EscapeConfig())
loop = Loop.build(*parts, None, LIF(), EyeConfig(), variants, False, Latency(0, 0))
trials = sweep(trial, loop, [Condition("intact", "left", 60)], 1, 0, 2, controls=Controls("LC4", 0))
assert trials["outcome"].tolist() == ["escaped", "hit"]
assert trials["away"].tolist() == [True, False]
assert np.isfinite(trials["turn_deg"]).tolist() == [True, False]
