"""Reading a learner of format version 1, in which one field had another name."""

import functools
from typing import Any

import jax

_EARLIER_NAMES = {"body_contact": "struck"}


def learner_from_version_1(stored: Any, like: Any) -> Any:
    """A learner with the structure of `like`, from the nested dicts and lists that Orbax read."""

    def part_of(parent: Any, key: Any) -> Any:
        name = next(getattr(key, x) for x in ("name", "key", "idx") if hasattr(key, x))
        return parent[_EARLIER_NAMES.get(name, name)]

    return jax.tree.map_with_path(lambda path, _: functools.reduce(part_of, path, stored), like)
