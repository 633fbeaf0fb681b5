"""The native physics kernel: C MuJoCo, called from inside `jit` and `vmap`."""

from collections import defaultdict, deque
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array
from mujoco.batch import Batch

from fly import clock
from fly.backend import Stopwatch, fly_rows, thread_count
from fly.body.model import loaded


class NativePhysics:
    """Steps a batch of flies through one tick, a thread to a core."""

    stopwatch = Stopwatch()

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        # A Batch serves one caller at a time. XLA's threads get a new Python thread state for
        # each call, so `threading.local` can't keep one, and crashes when it frees it.
        self._idle: defaultdict[int, deque[Batch]] = defaultdict(deque)  # by their threads
        # Divergence is a counted outcome here, not a line in MUJOCO_LOG.TXT.
        log = mujoco.MjLogConfig.get()
        log.logto_file = log.logto_console = False
        log.set()

    def __call__(
        self, qpos: Array, qvel: Array, load: Array, ctrl: Array, active: Array
    ) -> tuple[Array, Array, Array]:
        """Positions, velocities and each step's sensors; NaN for a fly inactive or diverged."""
        shapes = qpos.shape, qvel.shape, (clock.STEPS_PER_TICK, self._model.nsensordata)
        results = tuple(jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes)
        call = buffer_callback(self._roll, results, vmap_method="broadcast_all")
        return call(qpos, qvel, load, ctrl, active)

    def _borrow(self, size: int, threads: int) -> Batch:
        try:
            batch = self._idle[threads].pop()
            if batch.nsim >= size:
                return batch
        except IndexError:
            pass
        return Batch(self._model, size, threads)

    def _roll(self, _context: Any, results: Any, *buffers: Any) -> None:
        qpos, qvel, load, ctrl, active = fly_rows(buffers[-1], buffers)
        new_qpos, new_qvel, sensors = fly_rows(buffers[-1], results)
        new_qpos[:] = new_qvel[:] = sensors[:] = np.nan
        flies = np.flatnonzero(active)
        if not flies.size:
            return
        threads = min(active.size, thread_count())
        batch = self._borrow(active.size, threads)
        batch.state[flies] = 0  # a fly's tick must not depend on who had its row before
        batch.qpos[flies], batch.qvel[flies] = qpos[flies], qvel[flies]
        for field, values in loaded(self._model, load[flies, None].astype(float)).items():
            batch.expand(field)[flies] = values
        warnings = batch.warning[flies].copy()
        steps, ctrl = clock.STEPS_PER_TICK, ctrl[flies]
        with self.stopwatch:
            record = batch.rollout(steps, ctrl, record=["sensordata"], ids=flies)
        # MuJoCo puts a diverged fly back at the origin; only its warning counters tell.
        sound = (batch.warning[flies] == warnings).reshape(flies.size, -1).all(axis=1)
        flies = flies[sound]
        new_qpos[flies], new_qvel[flies] = batch.qpos[flies], batch.qvel[flies]
        sensors[flies] = record["sensordata"][sound]
        self._idle[threads].append(batch)
