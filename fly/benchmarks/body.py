"""Benchmarks of bodies with no brain: a batch, and one against the stock flybody in C MuJoCo."""

import functools
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array
from mujoco.batch import Batch

from fly import clock
from fly.batch.devices import batched
from fly.benchmarks.bench import Bench, Measure, timed, times
from fly.body import JOINTS, LEG_JOINTS, SIDES, Body, BodyState
from fly.body.flybody import read_flybody
from fly.body.model import make_airfoil
from fly.motor.skill import held
from fly.motor.wingbeat import FOLDED_RAD, HOVER_PITCH_RAD, STROKE_SIZE, wing_targets

STOCK_STEPS = 2  # flybody's steps in one of ours, since its flight task steps at 0.05 ms
BEATS = 10  # the number of ticks for which a batch is timed
STANDING_CM, FAR_UP_CM = 0.13, 1000.0  # Nothing steers these flies, so they need room to fall.


def pose(body: Body, flying: bool, height_cm: float = FAR_UP_CM) -> tuple[BodyState, Array]:
    """A flying or standing body's first state, and the targets that it gets in every tick."""
    if not flying:
        angles = jnp.concatenate([FOLDED_RAD, jnp.zeros(len(LEG_JOINTS))])
        return body.init(STANDING_CM, angles), held(angles)
    legs = jnp.array([body.rig.joints[name].spring_rest_rad for name in LEG_JOINTS])
    beat = jnp.hstack([wing_targets(jnp.zeros(STROKE_SIZE), *jnp.ones(2)), held(legs)])
    return body.init(height_cm, beat[0]).rotated(jnp.array([0, -HOVER_PITCH_RAD, 0])), beat


@functools.partial(jax.jit, static_argnums=(0, 3))
def play(body: Body, start: BodyState, targets: Array, ticks: int) -> BodyState:
    return jax.lax.scan(lambda x, _: (body.advance(x, targets)[0], None), start, length=ticks)[0]


def bodies(bench: Bench) -> Iterator[Measure]:
    """Time a batch of bodies, each with its own load. Every one is stepped, even if at rest."""
    body, flies = bench.body, bench.flies + -bench.flies % jax.local_device_count()

    def diverges(start: BodyState, targets: Array, load: Array) -> Array:
        return play(body, start.replace(load=load), targets, BEATS).diverged

    batch, loads = jax.jit(batched(diverges, (None, None, 0))), jnp.linspace(-0.1, 0.1, flies)
    for state, flying in [("flight", True), ("standing", False)]:
        name, given = f"{flies:,} bodies, {state}", (*pose(body, flying), loads)
        wrong = int(batch(*given).sum())
        (time_s,) = bench.side_by_side({name: timed(batch, *given)}, warm=True)
        yield Measure(name, flies * BEATS * clock.TICK_S / time_s, "fly-s/s", body.physics)
        yield Measure(name, wrong, "diverge", body.physics, most=0, check=True)


def against_flybody(bench: Bench) -> Iterator[Measure]:
    if bench.settings.flybody is None:
        yield Measure.skipped("body against flybody", "flybody=, the path of its fruitfly.xml")
        return
    body = bench.body
    for name, flying, target in [("flight", True, 15), ("standing", False, 10)]:
        start, targets = pose(body, flying)
        stock = Stock(Path(bench.settings.flybody).expanduser(), body, flying, bench.ticks)
        timers = {f"{name}, rig": timed(play, body, start, targets, bench.ticks)}
        ours_s, stock_s = bench.side_by_side(timers | {f"{name}, flybody": timed(stock.play)})
        detail = times(ours_s, stock_s)
        yield Measure(f"body, {name}", stock_s / ours_s, "x flybody", detail, target)
        wrong = int(play(body, start, targets, bench.ticks).diverged) + stock.diverged
        yield Measure(f"body, {name}", wrong, "bodies diverge", "of the two", most=0, check=True)


class Stock:
    """The stock flybody over a floor, with the changes to its wings that its flight task makes."""

    def __init__(self, path: Path, body: Body, flying: bool, ticks: int) -> None:
        spec = read_flybody(path)
        spec.option.timestep = clock.STEP_S / STOCK_STEPS
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        for name in set(JOINTS) - set(LEG_JOINTS):
            joint, servo = body.rig.joints[name], spec.actuator(name)
            spec.joint(name).damping[0] = joint.damping
            servo.set_to_position(kp=joint.gain)
            servo.ctrlrange, servo.forcelimited = joint.range_rad, True
            servo.forcerange = -joint.max_torque, joint.max_torque
        for side in SIDES:
            make_airfoil(spec.geom(f"wing_{side}_fluid"))
            for part in spec.bodies:
                if part.name.endswith(SIDES) and "_T" in part.name:  # a segment of a leg
                    spec.add_exclude(bodyname1=f"wing_{side}", bodyname2=part.name)
        model = spec.compile()
        start, targets = pose(body, flying)
        self._qpos, ctrl = model.qpos0.copy(), np.zeros((clock.STEPS_PER_TICK, model.nu))
        self._qpos[:7] = start.qpos[:7]
        self._qpos[[model.joint(x).qposadr[0] for x in JOINTS]] = body.angles_rad(start)
        ctrl[:, [model.actuator(x).id for x in JOINTS]] = targets
        self._ctrl = np.tile(ctrl.repeat(STOCK_STEPS, axis=0), (1, ticks, 1))
        self._batch = Batch(model, 1, 1)
        self._blank = self._batch.state.copy()

    @property
    def diverged(self) -> bool:
        return bool(self._batch.warning.any())

    def play(self) -> None:
        self._batch.state[:] = self._blank
        self._batch.qpos[:] = self._qpos
        self._batch.rollout(self._ctrl.shape[1], self._ctrl)
