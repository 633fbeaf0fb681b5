"""Progress from inside a long trial, and a way to stop one."""

import contextlib
import threading
from collections.abc import Callable, Iterator

import jax
import numpy as np
from jaxtyping import Array, Bool, Int

stopping = threading.Event()  # once it is set, trials with a pulse end, and their results are void
_listeners: list[Callable[[int], None]] = []


@contextlib.contextmanager
def listening(listener: Callable[[int], None]) -> Iterator[None]:
    """At each beat of a batch, `listener` gets how many of its flies began that span."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def beat(flies: Int[Array, ""]) -> Bool[Array, ""]:
    """Whether to go on. `flies` must be the same for the whole batch."""
    return jax.pure_callback(_tell, jax.ShapeDtypeStruct((), bool), flies)


def _tell(flies: Array) -> np.bool_:
    for listener in _listeners:
        listener(int(flies))
    return np.bool_(not stopping.is_set())
