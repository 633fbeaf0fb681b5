"""Which kernels advance the brain and the body."""

import os
from collections.abc import Iterable
from typing import Any, Literal

import jax
import numpy as np
from numpy.typing import NDArray

from fly.errors import InputError, require_choice

Backend = Literal["native", "xla"]
BATCH_AXIS = "flies"  # the name of the `vmap` that makes a batch of trials


def resolve_backend(name: str) -> Backend:
    """Turn `auto` into `xla` on an accelerator and `native` on a CPU."""
    require_choice("backend", name, ("auto", "native", "xla"))
    on_cpu = jax.default_backend() == "cpu"
    if name == "native" and not on_cpu:
        raise InputError("backend=native needs JAX on the CPU: set JAX_PLATFORMS=cpu.")
    return "native" if name != "xla" and on_cpu else "xla"


def core_count() -> int:
    """The cores that this process may use, which on a cluster is fewer than the node has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def fly_rows(scalar: Any, buffers: Iterable[Any]) -> list[NDArray]:
    """Views of a native callback's buffers with a row for each fly, however often it was vmapped.

    `scalar` is a buffer that holds one value for each fly.
    """
    batch = np.asarray(scalar)
    arrays = map(np.asarray, buffers)
    return [array.reshape(batch.size, *array.shape[batch.ndim :]) for array in arrays]
