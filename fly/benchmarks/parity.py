"""Checks that the chosen kernels on this machine's device agree with the native ones on its CPU."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import NDArray

from fly.base.backend import full_precision, on_the_cpu
from fly.benchmarks.bench import LOADS, Bench, Measure
from fly.benchmarks.brain import spikes_of
from fly.body import LEG_JOINTS, BodyState, Obstacle, Solids, make_body, parity
from fly.brain import make_brain
from fly.brain.parity import VOLTAGE_TOLERANCE_MV, differences, exercise
from fly.motor.skill import held
from fly.motor.wingbeat import FOLDED_RAD

SOLIDS = Solids((5, 5), 6, (Obstacle((-3, 3), 1), Obstacle((0, -3), 1, 6)))
MOST_THROWN_MM = 0.5  # Without the solids, a fly would end over 4 mm further on.


def brain_parity(bench: Bench) -> Iterator[Measure]:
    """Check the chosen brain kernel against `native`. If it is `native` itself, check `xla`."""
    kernel = "xla" if bench.brain_kernel == "native" else bench.brain_kernel
    for load in LOADS:
        driven, trial = bench.select(load.selector), (load.rate_hz, bench.steps)
        found = spikes_of(make_brain(bench.connectome, driven, backend=kernel), bench.key, *trial)
        with on_the_cpu():
            brain = make_brain(bench.connectome, driven, backend="native")
            expected = spikes_of(brain, bench.key, *trial)
        yield Measure.same_spikes(f"{load.name}, {kernel} against native", found, expected)
    batch = exercise(kernel)
    with on_the_cpu():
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
    percent, um = parity.differences(physics)
    name, detail = f"{physics} against mujoco", f"the worst of {len(parity.LOADS)} loads"
    flight, most = f"{parity.BEATS} beats of flight, {name}", parity.MOST_FLIGHT_PERCENT
    yield Measure(flight, percent, "% of the way", detail, most=most, check=True)
    most = parity.MOST_STANDING_UM
    yield Measure(f"standing, {name}", um, "um in height", detail, most=most, check=True)
    found_cm = bounces_cm(physics)
    with on_the_cpu():
        expected_cm = bounces_cm("mujoco")
    apart_mm = 10 * float(np.linalg.norm(found_cm - expected_cm, axis=1).max())
    detail = "the worst of a wall, a ceiling, a ball, a pillar and a twitch"
    yield Measure(f"thrown, {name}", apart_mm, "mm", detail, most=MOST_THROWN_MM, check=True)


def bounces_cm(physics: str) -> NDArray:
    """Where flies are after six ticks: four thrown at the `SOLIDS`, and one by a twitch."""
    body = make_body(physics, solids=SOLIDS, jump_muscles=True)
    pose = jnp.float32(np.hstack([FOLDED_RAD, np.zeros(len(LEG_JOINTS))]))
    places_cm = jnp.array([[4.7, 0, 3], [0, 0, 5.8], [-1.7, 3, 1.2], [0, -1.7, 3], [0, 0, 0.13]])
    speeds_cm_s = jnp.array([[30.0, 5, 0], [5, 0, 30], [-30, 0, 0], [0, -30, 0], [0, 0, 0]])
    # Two torques in dyn cm, and two servos that let go.
    muscles = jnp.zeros((5, 4)).at[4].set(jnp.array([1, 1, 1, 1]))

    @full_precision
    def thrown(place_cm: Array, velocity_cm_s: Array, muscles: Array) -> Array:
        start = body.init(0.0, pose)
        start = start.replace(
            qpos=start.qpos.at[:3].set(place_cm), qvel=start.qvel.at[:3].set(velocity_cm_s)
        )

        def tick(now: Array, state: BodyState) -> BodyState:
            return body.advance(state, held(jnp.append(pose, muscles * (now == 0))))[0]

        return jax.lax.fori_loop(0, 6, tick, start).position_cm

    return np.asarray(jax.jit(jax.vmap(thrown))(places_cm, speeds_cm_s, muscles))
