"""The XLA kernels on this machine's device, against the native ones on its CPU."""

from collections.abc import Iterator

import jax
import numpy as np

from fly.benchmarks.bench import LOADS, Bench, Measure
from fly.benchmarks.body import play, pose
from fly.benchmarks.brain import spikes_of
from fly.body import make_body
from fly.brain import make_brain

BEATS = 10


def parity(bench: Bench) -> Iterator[Measure]:
    def on(backend: str) -> tuple[list[set], np.ndarray]:
        spikes = []
        for load in LOADS:
            brain = make_brain(bench.connectome, bench.select(load.selector), backend=backend)
            spikes.append(spikes_of(brain, bench.key, load.rate_hz, bench.steps))
        body = make_body(backend)
        start, targets = pose(body, flying=True, height_cm=1.0)
        moved_cm = play(body, start, targets, BEATS).position_cm - start.position_cm
        return spikes, np.asarray(moved_cm)

    spikes, moved_cm = on("xla")
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        native_spikes, native_cm = on("native")
    for load, ours, native in zip(LOADS, spikes, native_spikes, strict=True):
        yield Measure.same_spikes(f"{load.name}, xla against native", ours, native)
    miss = float(100 * np.linalg.norm(moved_cm - native_cm) / np.linalg.norm(native_cm))
    name = f"{BEATS} beats of flight, xla against native"
    yield Measure(name, miss, "% apart", "of the distance moved", most=1, check=True)
