"""Which kernels advance the brain and the body."""

import contextlib
import os
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import jax
import numpy as np
from numpy.typing import NDArray

from fly.errors import InputError, require_choice

Backend = Literal["native", "xla"]
BATCH_AXIS = "flies"  # the name of the `vmap` that makes a batch of trials
_thread_limits: list[int] = []
_batches_running: set[int] = set()  # by the threads that began them


def platform() -> str:
    """Where JAX computes: `jax.default_device` can put a block of code on the CPU."""
    device = jax.config.values["jax_default_device"] or jax.default_backend()
    return device if isinstance(device, str) else device.platform


def resolve_backend(name: str) -> Backend:
    """Turn `auto` into `xla` on an accelerator and `native` on a CPU."""
    require_choice("backend", name, ("auto", "native", "xla"))
    on_cpu = platform() == "cpu"
    if name == "native" and not on_cpu:
        raise InputError("backend=native needs JAX on the CPU: set JAX_PLATFORMS=cpu.")
    return "native" if name != "xla" and on_cpu else "xla"


def core_count() -> int:
    """The cores that this process may use, which on a cluster is fewer than the node has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spare_a_thread() -> None:
    """For trials of minutes. It has an effect only before JAX first computes.

    With a chunk running on each of XLA's threads, work that is offered to an idle one piles up
    until a chunk ends, at 2.5 kB a tick. One more thread drains it.
    """
    os.environ.setdefault("PJRT_NPROC", str(core_count() + 1))


def thread_count() -> int:
    """A native kernel's threads. Devices and batches that run at the same time share the cores."""
    cores = _thread_limits[-1] if _thread_limits else core_count() // jax.local_device_count()
    return max(cores // max(len(_batches_running), 1), 1)


@contextlib.contextmanager
def sharing_cores() -> Iterator[None]:
    """Count this thread's batch among those that run at the same time."""
    _batches_running.add(threading.get_ident())
    try:
        yield
    finally:
        _batches_running.remove(threading.get_ident())


@contextlib.contextmanager
def limited_threads(count: int) -> Iterator[None]:
    _thread_limits.append(count)
    try:
        yield
    finally:
        _thread_limits.pop()


class Stopwatch:
    """Adds up the time that a native kernel spends in compiled code, times its threads."""

    core_s = 0.0

    def add(self, began_s: float, threads: int) -> None:
        self.core_s += threads * (time.perf_counter() - began_s)


def fly_rows(scalar: Any, buffers: Iterable[Any]) -> list[NDArray]:
    """Views of a native callback's buffers with a row for each fly, however often it was vmapped.

    `scalar` is a buffer that holds one value for each fly.
    """
    batch = np.asarray(scalar)
    arrays = map(np.asarray, buffers)
    if batch.ndim == 1:
        return list(arrays)
    if batch.ndim == 0:
        return [array[None] for array in arrays]
    return [array.reshape(batch.size, *array.shape[batch.ndim :]) for array in arrays]
