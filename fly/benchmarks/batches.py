"""Batches: their throughput and overhead, and how they grow with threads, flies and time."""

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import psutil
from jaxtyping import Array

from fly.backend import core_count, limited_threads, platform, thread_count
from fly.benchmarks.bench import LOADS, LOOMING, SUGAR, Bench, Load, Measure, timed, times
from fly.body import make_body
from fly.body.native import NativePhysics
from fly.brain import Activate, Brain, Interventions, make_brain
from fly.brain.native import NativeKernel
from fly.brain.treatments import Treatments
from fly.loop import Loop
from fly.motor.escape import Escape
from fly.motor.pilot import Pilot
from fly.protocols.swatter import PATHS, Condition, swat
from fly.runs.activation import Activation
from fly.runs.batching import Trials, chunk_size, stream, trial_key
from fly.runs.settings import BrainSettings
from fly.runs.sweeps import sweep
from fly.world.swatter import DIRECTIONS

SPEEDS_CM_S = 30, 40, 60, 90, 150, 375  # with the arms and directions, `eval.swatter`'s grid
ARMS = "intact", "disconnected", *PATHS
GRID = [Condition(arm, way, x) for arm, x, way in itertools.product(ARMS, SPEEDS_CM_S, DIRECTIONS)]
ONE_SWING = [Condition("intact", "left", 150)]
H100_TARGETS = {SUGAR.name: 500, "closed loop": 100}
_SAMPLE_S = 0.02


def throughput(bench: Bench) -> Iterator[Measure]:
    flies, backend = _flies(bench), bench.settings.backend
    h100 = "H100" in jax.local_devices()[0].device_kind and flies >= 1024
    targets = H100_TARGETS if h100 else {}
    for load in LOADS:
        brain, run = _brains(bench, load)
        (time_s,) = bench.side_by_side({f"{load.name}, batch": timed(run)})
        name, simulated_s = f"{flies:,} brains, {load.name}", flies * bench.duration_s
        detail = f"{backend}, {run().sum() / simulated_s:,.0f} spikes/s in each"
        yield Measure(name, simulated_s / time_s, "fly-s/s", detail, targets.get(load.name))
        yield Measure(name, brain.kernel.bytes_per_fly() / 1e6, "MB a fly", "at most")
    run = _sweep(bench, ONE_SWING, flies)
    (time_s,) = bench.side_by_side({"closed loop": timed(run)})
    speed, detail = float(run().sum()) / time_s, f"{backend}, swatted at 150 cm/s"
    yield Measure(
        f"{flies:,} flies, closed loop", speed, "fly-s/s", detail, targets.get("closed loop")
    )


def overhead(bench: Bench) -> Iterator[Measure]:
    """The kernels are timed inside the sweep, so they do exactly its work."""
    run, kernels_s = _sweep(bench, GRID, 4), []

    def whole() -> float:
        watches = NativeKernel.stopwatch, NativePhysics.stopwatch
        before_s, time_s = sum(x.core_s for x in watches), timed(run)()
        kernels_s.append((sum(x.core_s for x in watches) - before_s) / thread_count())
        return time_s

    whole_s, bare_s = bench.side_by_side({"sweep": whole, "its kernels": kernels_s.pop})
    name = f"swatter sweep of {4 * len(GRID)} flies"
    yield Measure(name, whole_s / bare_s, "x its kernels' time", times(whole_s, bare_s), most=1.3)


def threads(bench: Bench) -> Iterator[Measure]:
    if core_count() < 2:
        yield Measure.skipped("two threads", "two cores")
        return
    works = {"brains, looming": _brains(bench, LOOMING)[1]}
    works["closed loop"] = _sweep(bench, ONE_SWING, _flies(bench))
    for name, run in works.items():
        two_s, one_s = bench.side_by_side(
            {f"{name}, threads={x}": limited_threads(x)(timed(run)) for x in (2, 1)}
        )
        yield Measure(f"{name}, on two threads", one_s / two_s, "x one", times(two_s, one_s), 1.8)


def scaling(bench: Bench) -> Iterator[Measure]:
    flies, steps = _flies(bench), bench.steps
    once = _activation(bench, flies, steps)
    pairs = {
        "10x the trials, brains": (once, _activation(bench, 10 * flies, steps)),
        "10x the duration, brains": (once, _activation(bench, flies, 10 * steps)),
        "10x the trials, closed loop": [_sweep(bench, ONE_SWING, x * flies) for x in (1, 10)],
    }
    for name, (small, large) in pairs.items():
        small_s, large_s = bench.side_by_side({f"{name}, base": timed(small), name: timed(large)})
        yield Measure(name, large_s / small_s, "x the time", times(large_s, small_s), most=11)
        small_mb, large_mb = _peak_mb(small), _peak_mb(large)
        detail = f"{large_mb:,.0f} MB against {small_mb:,.0f} MB, in the whole process"
        yield Measure(name, large_mb / small_mb, "x the memory", detail, most=1.1)


def _flies(bench: Bench) -> int:
    return bench.settings.flies or (64 if platform() == "cpu" else 1024)


def _brains(bench: Bench, load: Load) -> tuple[Brain, Callable[[], Any]]:
    """A brain, and a function that runs a batch and gives each fly's spikes."""
    settings, flies = bench.settings, _flies(bench)
    brain = make_brain(bench.connectome, bench.select(load.selector), backend=settings.backend)

    def trial(brain: Brain, number: Array, active: Array) -> Array:
        state = brain.init(trial_key(settings.seed, stream(load.name), number))
        return brain.advance(state, bench.steps, load.rate_hz, active=active)[1].counts.sum()

    size = chunk_size(settings.backend, flies, brain.kernel.bytes_per_fly(), settings.chunk)
    trials = Trials(trial, settings.backend, size, brain.kernel.bytes_per_fly())
    return brain, lambda: trials.run(brain, flies).astype(np.int64)


def _sweep(bench: Bench, conditions: list[Condition], trials: int) -> Callable[[], Any]:
    """A function that sweeps, and gives the simulated seconds of each fly."""
    settings, connectome = bench.settings, bench.connectome
    loop = Loop.build(connectome, Pilot.load(make_body(settings.backend)), Escape.build(connectome))
    options = conditions, trials, settings.seed, settings.chunk
    return lambda: sweep(swat, loop, *options)["duration_ms"] / 1000


def _activation(bench: Bench, trials: int, steps: int) -> Callable[[], Any]:
    """What `eval.activate` runs."""
    shared = "out", "seed", "backend", "chunk", "logger", "connectome"
    settings = BrainSettings(trials=trials, **{x: getattr(bench.settings, x) for x in shared})
    looming = Interventions(activate=[Activate(LOOMING.selector, LOOMING.rate_hz)])
    activation = Activation(Treatments(bench.connectome, [looming]), settings)
    return lambda: list(activation.responses([steps], quietly=True))


def _peak_mb(run: Callable[[], Any]) -> float:
    process, over, peak = psutil.Process(), threading.Event(), [0]

    def sample() -> None:
        while not over.wait(_SAMPLE_S):
            peak[0] = max(peak[0], process.memory_info().rss)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    run()
    over.set()
    sampler.join()
    return max(peak[0], process.memory_info().rss) / 1e6
