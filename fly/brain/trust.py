"""The check that the CUDA kernel must pass on a GPU before `auto` chooses it there."""

import functools
import logging
import re

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from fly import clock
from fly.brain.brain import Brain, BrainState, Spikes
from fly.brain.compiled_interventions import CompiledInterventions, InterventionArrays
from fly.brain.cuda.build import BuildError, built, device_architecture
from fly.brain.interventions import Activate, Adaptation, Gap, Interventions, Scale
from fly.brain.requests import Reset, Slots
from fly.connectome import Connectome
from fly.connectome.cache import is_writable
from fly.connectome.graph import connect

log = logging.getLogger(__name__)

NEURONS, FLIES, TICKS, SLOTS = 1000, 24, 12, 8
VOLTAGE_TOLERANCE_MV = 1e-3


def exercise(kernel: str) -> Spikes:
    """Run a busy random network on this kernel, under every kind of request.

    Return its spikes and voltages, by fly and tick.
    """
    random = np.random.default_rng(0)
    pre, post = random.integers(NEURONS, size=(2, 20 * NEURONS))
    synapses = connect(NEURONS, pre, post, random.geometric(1 / 22, len(pre)))
    signs = random.choice(np.array([1, -1], np.int8), NEURONS, p=[0.65, 0.35])
    graph = Connectome("random", "synthetic", np.arange(NEURONS), signs, {}, synapses)
    some, others = np.arange(100, 300), np.arange(250, 400)
    light = Interventions(activate=[Activate(np.arange(200), 150, pulse_ms=7, every_ms=9)])
    variants = [
        Interventions(),
        Interventions(silence=some, scale=[Scale(1.37, others, some)]),
        Interventions(gap=[Gap(some[::9], others, rise_mv=1.3)], adaptation=[Adaptation(0.7)]),
    ]
    compiled = CompiledInterventions(graph, [light + each for each in variants])
    brain, flies = compiled.make_brain(backend=kernel, slots=SLOTS), np.arange(FLIES)
    before, after = (compiled.batch((flies + x) % len(variants)) for x in (0, 1))
    cells = random.integers(-1, NEURONS, (FLIES, TICKS, SLOTS), np.int32)
    events = random.random((FLIES, TICKS, clock.STEPS_PER_TICK, len(compiled.driven))) < 0.002
    trials = jax.jit(jax.vmap(_trial, (None, 0, 0, 0, 0, 0)))
    return jax.device_get(trials(brain, flies, before, after, cells, events))


def _trial(
    brain: Brain,
    fly: Array,
    before: InterventionArrays,
    after: InterventionArrays,
    cells: Array,
    events: Array,
) -> Spikes:
    def tick(state: BrainState, given: tuple) -> tuple[BrainState, Spikes]:
        now, cells, events = given
        return before.advance(
            brain,
            state,
            clock.STEPS_PER_TICK,
            events=events,
            active=now != fly,
            raster=True,
            reset=Reset(jax.random.key(FLIES + fly), now == fly // 2),
            change=after.change(now == TICKS - fly // 3),
            slots=Slots(cells, 400.0),
            probes=cells,
        )

    first = before.init(brain, jax.random.key(fly))
    return jax.lax.scan(tick, first, (jnp.arange(TICKS), cells, events))[1]


def differences(found: Spikes, expected: Spikes) -> tuple[int, int]:
    """Count the spikes that differ, in the raster or the counts, and the voltages that differ."""
    bits: NDArray = np.bitwise_count(np.asarray(found.raster) ^ np.asarray(expected.raster))
    spikes = max(bits.sum(), np.abs(np.asarray(found.counts) - np.asarray(expected.counts)).sum())
    pair = np.asarray(found.v_mv), np.asarray(expected.v_mv)
    close = np.isclose(*pair, atol=VOLTAGE_TOLERANCE_MV, equal_nan=True)
    return int(spikes), int((~close).sum())


@functools.cache
def cuda_is_trusted() -> bool:
    """Whether the CUDA kernel builds, and gives the same results as `xla` on this kind of device.

    A pass is recorded in the cache, so that the check is not repeated.
    """
    try:
        library = built(device_architecture())
        device = re.sub(r"\W+", "-", jax.local_devices()[0].device_kind)
        passed = library.with_suffix(f".passed-on-{device}")
        if passed.is_file():
            return True
        log.warning("Checking the CUDA brain kernel against xla on this device, once.")
        expected = exercise("xla")
        spikes, voltages = differences(exercise("cuda"), expected)
        problem = f"{spikes:,} of its spikes and {voltages:,} voltages differ from xla's."
        if not (spikes or voltages):
            if is_writable(passed.parent):
                passed.touch()
            return True
    except (BuildError, jax.errors.JaxRuntimeError) as error:
        problem = str(error)
    log.warning("Taking the slower brain_kernel=xla in place of cuda. %s", problem)
    return False
