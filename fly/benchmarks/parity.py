"""Checks that the chosen kernels on this machine's device agree with the native ones on its CPU."""

import contextlib
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from fly.benchmarks.bench import LOADS, Bench, Measure
from fly.benchmarks.body import BEATS, play, pose
from fly.benchmarks.brain import spikes_of
from fly.body import BodyState, make_body
from fly.brain import make_brain
from fly.brain.trust import VOLTAGE_TOLERANCE_MV, differences, exercise

BODY_LOADS = -0.15, 0.0, 0.15


def _on_the_cpu() -> contextlib.AbstractContextManager:
    return jax.default_device(jax.local_devices(backend="cpu")[0])


def brain_parity(bench: Bench) -> Iterator[Measure]:
    """Check the chosen brain kernel against `native`. If it is `native` itself, check `xla`."""
    kernel = "xla" if bench.brain_kernel == "native" else bench.brain_kernel
    for load in LOADS:
        driven, trial = bench.select(load.selector), (load.rate_hz, bench.steps)
        found = spikes_of(make_brain(bench.connectome, driven, backend=kernel), bench.key, *trial)
        with _on_the_cpu():
            brain = make_brain(bench.connectome, driven, backend="native")
            expected = spikes_of(brain, bench.key, *trial)
        yield Measure.same_spikes(f"{load.name}, {kernel} against native", found, expected)
    batch = exercise(kernel)
    with _on_the_cpu():
        native = exercise("native")
    spikes, voltages = differences(batch, native)
    name = f"a batch with every intervention, {kernel} against native"
    detail = f"of {native.counts.sum():,}, on a random graph"
    yield Measure(name, spikes, "spikes differ", detail, most=0, check=True)
    detail = f"by over {VOLTAGE_TOLERANCE_MV:g} mV"
    yield Measure(name, voltages, "voltages differ", detail, most=0, check=True)


def body_parity(bench: Bench) -> Iterator[Measure]:
    """Check the chosen physics against C MuJoCo. If it is C MuJoCo itself, check MJX."""
    physics = "mjx" if bench.settings.physics == "mujoco" else bench.settings.physics
    flown_cm, stood_cm = _moves_cm(physics)
    with _on_the_cpu():
        should_fly_cm, should_stand_cm = _moves_cm("mujoco")
    name, detail = f"{physics} against mujoco", f"the worst of {len(BODY_LOADS)} loads"
    apart = np.linalg.norm(flown_cm - should_fly_cm, axis=1) / np.linalg.norm(should_fly_cm, axis=1)
    flight = f"{BEATS} beats of flight, {name}"
    yield Measure(flight, 100 * float(apart.max()), "% of the way", detail, most=1, check=True)
    apart_um = 1e4 * float(np.abs(stood_cm - should_stand_cm)[:, 2].max())
    yield Measure(f"standing, {name}", apart_um, "um in height", detail, most=5, check=True)


def _moves_cm(physics: str) -> list[NDArray]:
    """The displacement of a fly with each load, first in flight and then standing."""
    body, loads = make_body(physics), jnp.array(BODY_LOADS)

    def move_cm(start: BodyState, targets: Array, load: Array) -> Array:
        return play(body, start.replace(load=load), targets, BEATS).position_cm - start.position_cm

    batch = jax.jit(jax.vmap(move_cm, (None, None, 0)))
    return [np.asarray(batch(*pose(body, x, height_cm=1.0), loads)) for x in (True, False)]
