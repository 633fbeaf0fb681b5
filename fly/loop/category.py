"""A trial's result that is one of a few words."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Int
from numpy.typing import NDArray


@struct.dataclass
class Category:
    """In a trial it is a number, and compares as that. In the table of trials it is the word."""

    index: Int[Array, ""]
    words: tuple[str, ...] = struct.field(pytree_node=False)

    def __eq__(self, other: Any) -> Any:
        return self.index == other

    def __ne__(self, other: Any) -> Any:
        return self.index != other

    def __array__(self, *arguments: Any, **options: Any) -> NDArray:
        return np.array(self.index, *arguments, **options)


def on_host(results: Any) -> Any:
    """A batch's results as NumPy arrays, with each `Category` in words."""
    return jax.tree.map(
        lambda x: np.array(x.words)[x.index] if isinstance(x, Category) else x,
        jax.device_get(results),
        is_leaf=lambda x: isinstance(x, Category),
    )
