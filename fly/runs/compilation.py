"""Keeping JAX's compiled programs. Numba keeps its own, beside the source."""

import os
from collections.abc import Callable
from typing import Any

import jax

from fly.connectome.cache import cache_folder

KEPT_PROGRAMS = 2  # in memory, of each kind; a native one holds on to its graph
MAX_BYTES = 2 * 2**30  # on disk; then the programs used least recently are dropped


def program_of(function: Callable, backend: str) -> Any:
    """`jax.jit`. Native kernels take nearly all the time, so the rest is compiled in a hurry."""
    options = {"xla_backend_optimization_level": 1} if backend == "native" else None
    return jax.jit(function, compiler_options=options)


def cache_compilations() -> None:
    """Unless the user has chosen a folder, or ours is read-only, as one shared by a lab may be."""
    folder = cache_folder() / "compiled"
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if jax.config.values["jax_compilation_cache_dir"] is None and os.access(nearest, os.W_OK):
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", MAX_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.01)
