"""Choosing the kernels that advance the brain and the body, and sharing cores among them."""

import contextlib
import functools
import importlib.util
import os
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import jax
import numpy as np
from numpy.typing import NDArray

from fly.errors import InputError, require_choice

F = TypeVar("F", bound=Callable)
Backend = Literal["native", "xla"]
BRAIN_KERNELS = "native", "xla", "cuda", "cuda_on_host"
PHYSICS = "mujoco", "mjx", "warp"
BATCH_AXIS = "flies"  # This is the axis name of the `vmap` that makes a batch of trials.
_thread_limits: list[int] = []
_batches_running: set[int] = set()  # It holds the ids of the threads that are running a batch.


def _keep_the_cpu() -> None:
    """Add the CPU to a choice such as JAX_PLATFORMS=cuda, last, so that it is not the default.

    JAX needs the CPU for every call to the host: heartbeats, traces and the native kernels.
    """
    chosen = jax.config.values["jax_platforms"]
    if chosen and "cpu" not in chosen.split(","):
        jax.config.update("jax_platforms", f"{chosen},cpu")


def _avoid_triton_norms() -> None:
    """Turn off the XLA pass that hands softmaxes to Triton, if a CUDA plugin is installed.

    XLA mistakes v / |v| for a softmax, and Triton then fails on the closed loop. This was seen with
    JAX 0.10.2, compiling for an H100. XLA reads its flags when JAX first computes.
    """
    flags, option = os.environ.get("XLA_FLAGS", ""), "--xla_disable_hlo_passes"
    has_cuda = any(importlib.util.find_spec(f"jax_cuda{version}_plugin") for version in (12, 13))
    if has_cuda and option not in flags:
        os.environ["XLA_FLAGS"] = f"{flags} {option}=triton-softmax-rewriter"


_keep_the_cpu()
_avoid_triton_norms()


def full_precision(function: F) -> F:
    """Make a function compute its matrix products in full float32.

    By default a GPU keeps only 10 bits of each factor.
    """

    @functools.wraps(function)
    def precise(*arguments: Any, **options: Any) -> Any:
        with jax.default_matmul_precision("highest"):
            return function(*arguments, **options)

    return cast(F, precise)


def platform() -> str:
    """The platform that JAX computes on now, which `jax.default_device` can change for a block."""
    device = jax.config.values["jax_default_device"] or jax.default_backend()
    return device if isinstance(device, str) else device.platform


def on_nvidia() -> bool:
    return platform() in ("gpu", "cuda") and "cuda" in jax.devices()[0].client.platform_version


def require_cpu(setting: str) -> None:
    if platform() != "cpu":
        raise InputError(f"{setting} needs JAX on the CPU: set JAX_PLATFORMS=cpu.")


def resolve_backend(name: str) -> Backend:
    """Turn `auto` into `xla` on an accelerator and `native` on a CPU."""
    require_choice("backend", name, ("auto", "native", "xla"))
    if name == "native":
        require_cpu("backend=native")
    return "native" if name != "xla" and platform() == "cpu" else "xla"


def resolve_physics(name: str) -> str:
    """Turn `auto` or a backend's name into one of `PHYSICS`, and check that it can run here."""
    if name in ("native", "xla"):
        return "mujoco" if resolve_backend(name) == "native" else "mjx"
    require_choice("physics", name, ("auto", *PHYSICS))
    has_warp = importlib.util.find_spec("warp") is not None
    if name == "auto":
        return "mujoco" if platform() == "cpu" else "warp" if has_warp and on_nvidia() else "mjx"
    if name == "mujoco":
        require_cpu("physics=mujoco")
    if name == "warp" and not has_warp:
        raise InputError("physics=warp needs Warp: install flyloop's extra `warp`.")
    return name


def backend_of(kernel: str) -> Backend:
    """The backend that decides how flies are batched, for a resolved brain kernel or physics.

    A native kernel runs on the host and skips idle flies, so each core takes a small batch.
    """
    return "native" if kernel in ("native", "cuda_on_host", "mujoco") else "xla"


def core_count() -> int:
    """The cores that this process may use, which on a cluster is fewer than the node has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def spare_a_thread() -> None:
    """Give XLA one more thread than there are cores. JAX reads this when it first computes.

    With a chunk running on each of XLA's threads, work that is offered to an idle one piles up
    until a chunk ends, at 2.5 kB a tick. One more thread drains it.
    """
    os.environ.setdefault("PJRT_NPROC", str(core_count() + 1))


spare_a_thread()


def require_32_bits() -> None:
    if jax.config.values["jax_enable_x64"]:
        raise InputError(
            "flyloop needs JAX's x64 mode off: unset JAX_ENABLE_X64, or jax_enable_x64 in"
            " jax.config. The brain turns it on for itself where it needs it."
        )


def thread_count() -> int:
    """The number of threads that a native kernel may use.

    Devices and batches that run at the same time share the cores.
    """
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


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), thread_name_prefix="kernel")


def in_threads(run: Callable[[NDArray], None], flies: NDArray) -> int:
    """Divide these rows of a batch among a native kernel's threads, and return how many it used."""
    workers = min(thread_count(), len(flies)) if len(flies) > 1 else 1
    jobs = [_threads().submit(run, flies[x::workers].copy()) for x in range(1, workers)]
    run(flies[::workers].copy())
    for job in jobs:
        job.result()
    return workers


def source_stamp(module_file: str, *called: str) -> NDArray:
    """A dummy argument that makes Numba recompile a cached function when the `called` files change.

    Numba renews its cache when the function's own file changes, but not when the files that it
    calls into do. The argument's type is therefore named after a checksum of those files, which lie
    beside `module_file`.
    """
    contents = b"".join(Path(module_file).with_name(name).read_bytes() for name in called)
    return np.zeros(0, [(f"crc{zlib.crc32(contents)}", "u1")])


class Stopwatch:
    """Adds up a native kernel's core-seconds: its time in compiled code, times its threads."""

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
