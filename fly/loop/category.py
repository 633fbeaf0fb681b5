"""A value in a trial that is one of a few words."""

from typing import Any

import jax
import numpy as np
from flax import struct
from jaxtyping import Array, Int
from numpy.typing import NDArray


@struct.dataclass
class Category:
    """A categorical value, such as a trial's outcome or a word in its condition.

    Inside a trial it is an index into `words`, and is equal both to that number and to its word.
    The table of trials shows the word.
    """

    index: Int[Array, ""]
    words: tuple[str, ...] = struct.field(pytree_node=False)

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, str):
            other = self.words.index(other) if other in self.words else -1
        return self.index == other

    def __ne__(self, other: Any) -> Any:
        return (self == other) ^ True

    def __array__(self, *arguments: Any, **options: Any) -> NDArray:
        return np.array(self.index, *arguments, **options)


def on_host(results: Any) -> Any:
    """A batch's results as NumPy arrays, with each `Category` replaced by its words."""
    leaves, structure = jax.tree.flatten(jax.device_get(results), lambda x: type(x) is Category)
    named = (np.array(x.words)[x.index] if type(x) is Category else x for x in leaves)
    return jax.tree.unflatten(structure, named)
