"""Starting states for a skill, made by running the skills that come before it."""

import jax
from jaxtyping import PRNGKeyArray

from fly.motor.intent import Intent
from fly.motor.pilot import Pilot, PilotState, goal_for
from fly.motor.state import MotorState


def until_handover(
    pilot: Pilot, state: PilotState, intent: Intent, skill: int, key: PRNGKeyArray, ticks: int
) -> MotorState:
    """Run the pilot until it is about to begin `skill`, or for `ticks` at most.

    The result is the fly's state at that moment, with the goal that `skill` would be given.
    """

    def tick(state: PilotState, key: PRNGKeyArray) -> tuple[PilotState, None]:
        return pilot.step(state, intent, key, pilot.next_skill(state, intent) != skill)[0], None

    fly = jax.lax.scan(tick, state, jax.random.split(key, ticks))[0].motor
    return fly.replace(goal=goal_for(jax.numpy.int32(skill), fly, intent))
