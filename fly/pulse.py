"""Progress from inside a long trial, and a way to stop one."""

import contextlib
import threading
from collections.abc import Callable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

stopping = threading.Event()  # once it is set, trials with a pulse end, and their results are void
_listeners: list[Callable[[int], None]] = []


@contextlib.contextmanager
def listening(listener: Callable[[int], None]) -> Iterator[None]:
    """At each beat of a batch, `listener` gets the number of its flies that are active."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def beat(now: Bool[Array, ""], flies: Int[Array, ""]) -> Bool[Array, ""]:
    """Whether to go on. Both arguments must be the same for the whole batch."""

    def tell() -> Array:  # `vmap` takes no `io_callback` in a `cond`; using its answer keeps this
        return jax.pure_callback(_tell, jax.ShapeDtypeStruct((), bool), flies)

    return jax.lax.cond(now, tell, lambda: jnp.array(True))


def _tell(flies: Array) -> np.bool_:
    for listener in _listeners:
        listener(int(flies))
    return np.bool_(not stopping.is_set())
