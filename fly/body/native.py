"""The native physics kernel: C MuJoCo, called from inside `jit` and `vmap`."""

import functools
import time
from collections import defaultdict, deque
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jaxtyping import Array
from mujoco.batch import Batch
from numpy.typing import NDArray

from fly import clock
from fly.base.backend import Stopwatch, fly_rows, host_call, in_threads, thread_count
from fly.body import airborne
from fly.body.limbs import Limbs
from fly.body.model import loaded
from fly.body.rig import JOINTS
from fly.body.solids import NO_SOLIDS, Solids

_SWERVE_CM = 0.1  # Ten times gravity would move a fly this far in one tick.


class Rows:
    """A MuJoCo `Batch` with a row for each fly. It caches what is slow to look up or set again."""

    def __init__(self, model: mujoco.MjModel, size: int, threads: int) -> None:
        self.batch, self.loads = Batch(model, size, threads), np.zeros(size, np.float32)
        self.qpos, self.qvel = self.batch.qpos, self.batch.qvel
        # A blank state is not all zeros, because it says which equality constraints are active.
        self._blank = self.batch.state[0].copy()

    def place(self, qpos: NDArray, qvel: NDArray, loads: NDArray) -> None:
        """Put flies in the first rows, cleared so that no tick depends on a row's earlier fly."""
        count = len(loads)
        self.batch.state[:count] = self._blank
        self.qpos[:count], self.qvel[:count] = qpos, qvel
        if (self.loads[:count] != loads).any():
            self.loads[:count] = loads
            for field, values in loaded(self.batch.model, loads[:, None].astype(float)).items():
                self.batch.expand(field)[:count] = values


class NativePhysics:
    """Steps a batch of flies through one tick, with one thread for each core.

    If it is given the model's `limbs`, the flies that meet no constraint are stepped by `airborne`.
    """

    stopwatch = Stopwatch()

    def __init__(
        self, model: mujoco.MjModel, limbs: Limbs | None = None, solids: Solids = NO_SOLIDS
    ) -> None:
        self._model, self._limbs, self._solids = model, limbs, solids
        # A Batch serves one caller at a time. XLA's threads get a new Python thread state for
        # each call, so `threading.local` can't keep one, and crashes when it frees it.
        self._idle: defaultdict[int, deque[Rows]] = defaultdict(deque)  # keyed by thread count
        # Divergence is counted as an outcome here, so MuJoCo need not log it to MUJOCO_LOG.TXT.
        log = mujoco.MjLogConfig.get()
        log.logto_file = log.logto_console = False
        log.set()

    def __call__(
        self, qpos: Array, qvel: Array, load: Array, ctrl: Array, active: Array
    ) -> tuple[Array, Array, Array]:
        """Return positions, velocities and each step's sensors, or NaN if inactive or diverged."""
        shapes = qpos.shape, qvel.shape, (len(ctrl), self._model.nsensordata)
        results = tuple(jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes)
        return host_call(self._roll, results)(qpos, qvel, load, ctrl, active)

    def _borrow(self, size: int, threads: int) -> Rows:
        try:
            rows = self._idle[threads].pop()
            if len(rows.loads) >= size:
                return rows
        except IndexError:
            pass
        return Rows(self._model, size, threads)

    def _roll(self, results: Any, *buffers: Any) -> None:
        *results, qpos, qvel, load, ctrl, active = fly_rows(buffers[-1], (*results, *buffers))
        for result in results:
            result.fill(np.nan)
        given = qpos, qvel, load, ctrl
        if self._limbs is not None:
            active = active & ~self._roll_airborne(self._limbs, given, results, active)
        if active.any():
            self._roll_in_mujoco(given, results, active)

    def _roll_airborne(self, limbs: Limbs, given: tuple, results: list, active: NDArray) -> NDArray:
        """Step the flies that stay clear of all constraints, and return a mask of those flies."""
        (qpos, qvel, _, ctrl), free = given, np.zeros(len(active), bool)
        clear = active & (qpos[:, 2] > limbs.reach_cm)
        if self._solids:
            travel_cm = 2 * clock.TICK_S * np.linalg.norm(qvel[:, :3], axis=1) + _SWERVE_CM
            clear &= self._solids.distances_cm(qpos[:, :3]).min(axis=1) > limbs.reach_cm + travel_cm
        if self._model.nu > len(JOINTS):  # `airborne` knows the servos, and no muscles.
            clear &= ~ctrl[..., len(JOINTS) :].any(axis=(1, 2))
        if (flies := clear.nonzero()[0]).size:
            arguments = limbs, given, (*results, free), airborne.STAMP
            began_s = time.perf_counter()
            threads = in_threads(functools.partial(airborne.roll_flies, *arguments), flies)
            self.stopwatch.add(began_s, threads)
        return free

    def _roll_in_mujoco(self, given: tuple, results: list, active: NDArray) -> None:
        flies = active.nonzero()[0]
        count = len(flies)
        everyone = count == len(active)
        qpos, qvel, load, ctrl = given if everyone else (x[flies] for x in given)
        threads = min(len(active), thread_count())
        rows = self._borrow(len(active), threads)
        rows.place(qpos, qvel, load)
        ids = None if count == len(rows.loads) else np.arange(count, dtype=np.int32)
        began_s = time.perf_counter()
        record = rows.batch.rollout(ctrl.shape[1], ctrl, record=["sensordata"], ids=ids)
        self.stopwatch.add(began_s, threads)
        found = rows.qpos[:count], rows.qvel[:count], record["sensordata"]
        for result, values in zip(results, found, strict=True):
            result[slice(None) if everyone else flies] = values
        # MuJoCo puts a diverged fly back at the origin, and only its warning counters show that.
        if rows.batch.warning.any():
            diverged = rows.batch.warning[:count].reshape(count, -1).any(axis=1)
            for result in results:
                result[flies[diverged]] = np.nan
        else:
            self._idle[threads].append(rows)
