"""A trial's result that is one of a few words."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Int
from numpy.typing import NDArray


@struct.dataclass
class Category:
    """A categorical result, such as a trial's outcome.

    Inside a trial it is an index into `words`, and compares as that number. The table of trials
    shows the word.
    """

    index: Int[Array, ""]
    words: tuple[str, ...] = struct.field(pytree_node=False)

    def __eq__(self, other: Any) -> Any:
        return self.index == other

    def __ne__(self, other: Any) -> Any:
        return self.index != other

    def __array__(self, *arguments: Any, **options: Any) -> NDArray:
        return np.array(self.index, *arguments, **options)


def on_host(results: Any) -> Any:
    """A batch's results as NumPy arrays, with each `Category` replaced by its words."""
    return jax.tree.map(
        lambda x: np.array(x.words)[x.index] if isinstance(x, Category) else x,
        jax.device_get(results),
        is_leaf=lambda x: isinstance(x, Category),
    )
