"""A busy random network, and what Brian2 makes of it."""

import functools

import brian2
import numpy as np
import pyarrow as pa

from fly.connectome import Connectome
from fly.connectome.graph import connect

SIZE, STEPS, DRIVEN = 200, 1500, np.arange(20)
TYPES = np.array(list("abcd") * 50)
A, B, C, D = (name == TYPES for name in "abcd")
EVENTS = np.random.default_rng(0).random((STEPS, len(DRIVEN))) < 0.025


@functools.cache
def network():
    random = np.random.default_rng(5)
    pre, post = random.integers(SIZE, size=(2, 20 * SIZE))
    synapses = connect(SIZE, pre, post, random.geometric(1 / 22, len(pre)))
    signs = random.choice([1, 0, -1], SIZE, p=[0.62, 0.08, 0.3]).astype(np.int8)
    annotations = {"type": pa.array(TYPES), "side": pa.array(["left"] * 100 + ["right"] * 100)}
    return Connectome("test", "synthetic", np.arange(SIZE), signs, annotations, synapses)


def brian_run(weights, junctions=(), rise_mv=0.0, decay_ms=200.0, later=None, probes=(0,)):
    """Spikes, and the probes' voltages by step.

    `weights` are signed synapses, [pre, post]; a junction is (pre, post, mV, ms). `later` is a step
    and the weights from then on.
    """
    ms, mv = brian2.ms, brian2.mV
    brian2.prefs.codegen.target = "numpy"
    brian2.defaultclock.dt = 0.1 * ms
    cells = brian2.NeuronGroup(
        SIZE,
        f"""dv/dt = (g - v) / (20*ms) : volt (unless refractory)
            dg/dt = -g / (5*ms) : volt (unless refractory)
            dtheta/dt = -theta / ({decay_ms}*ms) : volt
            rise : volt
            pause : second""",
        threshold="v > 7*mV + theta",
        reset="v = 0*mV; g = 0*mV; theta += rise",
        refractory="pause",
        method="exact",
    )
    cells.rise, cells.pause = rise_mv * mv, np.where(np.arange(SIZE) < len(DRIVEN), 0, 2.2) * ms
    chemical = brian2.Synapses(cells, cells, "w : volt", on_pre="g += w", delay=1.8 * ms)
    pairs = np.nonzero(network().synapses.toarray())
    chemical.connect(i=pairs[0], j=pairs[1])
    steps, places = np.nonzero(EVENTS)
    source = brian2.SpikeGeneratorGroup(len(DRIVEN), places, steps * 0.1 * ms)
    drive = brian2.Synapses(source, cells, on_pre="v += 68.75*mV")
    drive.connect(i=DRIVEN, j=DRIVEN)
    monitor, voltages = brian2.SpikeMonitor(cells), brian2.StateMonitor(cells, "v", list(probes))
    whole = brian2.Network(cells, chemical, source, drive, monitor, voltages)
    if junctions:
        pre, post, kicks_mv, delays_ms = map(np.array, zip(*junctions, strict=True))
        electrical = brian2.Synapses(cells, cells, "kick : volt", on_pre="v += kick")
        electrical.connect(i=pre, j=post)
        electrical.kick, electrical.delay = kicks_mv * mv, delays_ms * ms
        whole.add(electrical)
    periods = [(later[0], weights), (STEPS - later[0], later[1])] if later else [(STEPS, weights)]
    for length, own in periods:
        chemical.w = own[pairs] * 0.275 * mv
        whole.run(length * 0.1 * ms, namespace={})
    steps = np.rint(monitor.t / (0.1 * ms)).astype(int)
    return set(zip(steps.tolist(), monitor.i[:].tolist(), strict=True)), (voltages.v / mv).T


def brian_spikes(*model, **options):
    return brian_run(*model, **options)[0]
