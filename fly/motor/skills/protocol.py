"""What a test of a skill consists of, and the poses that tests look for."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool
from numpy.typing import NDArray

from fly.base.columns import Columns
from fly.body import Motion
from fly.motor.state import MotorState


class Score(NamedTuple):
    """One line of results: the fraction of trials for a boolean column, or else the median."""

    name: str  # its key in summary.json
    label: str  # its text in the printed table
    column: str | None = None  # the column that is scored, if that is not `name`
    among: Callable[[Columns], NDArray] | None = None  # the trials that count, if not all


class SkillProtocol(NamedTuple):
    """A test of a skill, made of a trial and the scores that sum up many trials.

    `trial(pilot, key, active)` gives one row of results, which must include `success`. A
    protocol with `cases` has as many trials of each, and `trial` also gets its case, as an array.
    """

    name: str
    trial: Callable[..., dict[str, Array]]
    scores: tuple[Score, ...]
    cases: tuple[tuple[float, ...], ...] = ()

    def fly_count(self, trials: int) -> int:
        return trials * max(len(self.cases), 1)


DIVERGED = Score("diverged", "diverged")


def is_standing(state: MotorState, motion: Motion) -> Bool[Array, ""]:
    """Whether the fly is upright and still on three feet or more, with its wings folded.

    Nothing but its feet may touch the floor.
    """
    supported = (motion.feet_down.sum(axis=1) >= 3).all() & ~motion.body_contact.any()
    still = jnp.linalg.norm(motion.velocity_cm_s) < 1
    return supported & still & (state.body.rotation[2, 2] > 0.8) & ~state.wings_open
