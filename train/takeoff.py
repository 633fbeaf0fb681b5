"""Train the takeoff: `python -m train.takeoff`."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from configs.command import launch
from fly import clock
from fly.body import Motion, make_body
from fly.errors import require_range
from fly.motor import takeoff
from fly.motor.feedback import Feedback, measure
from fly.motor.policy import Policy
from fly.motor.stance import stand
from fly.motor.takeoff import Takeoff, TakeoffState
from fly.motor.takeoff_trial import FAST_LIFT_OFF_MS, Flight, draw_command
from fly.motor.wingbeat import STROKE_SIZE, tilt_from_hover_rad
from fly.runs import takeoffs
from fly.runs.batching import stream, trial_key
from fly.runs.folder import Run
from train.task import Observation, StepResult
from train.trainer import TrainSettings, train

CALM_LAUNCH_CM_S, URGENT_LAUNCH_CM_S = 32.0, 54.0


@dataclass(frozen=True)
class Reward:
    """The weight of each term. Every term lies between 0 and 1."""

    rise: float
    launch: float
    upright: float
    velocity: float
    aim: float
    steady: float
    smooth: float


@dataclass(frozen=True)
class TaskConfig:
    reward: Reward
    stances: int
    min_beats: int
    max_beats: int
    grounded_beats: int
    kick_rad_s: float
    kick_cm_s: float
    stroke_bias: float

    def __post_init__(self) -> None:
        for name in ("stances", "min_beats", "grounded_beats"):
            require_range(f"task.{name}", getattr(self, name), 1, 100_000)
        require_range("task.max_beats", self.max_beats, self.min_beats, 100_000)
        for name in ("kick_rad_s", "kick_cm_s", "stroke_bias"):
            require_range(f"task.{name}", getattr(self, name), 0, 1000)
        for name, weight in vars(self.reward).items():
            require_range(f"task.reward.{name}", weight, -1000, 1000)


@dataclass(frozen=True, kw_only=True)
class Settings(TrainSettings):
    task: TaskConfig


class Episode(struct.PyTreeNode):
    fly: TakeoffState
    exact: Feedback
    flight: Flight
    beats: Int[Array, ""]
    stroke_bias: Float[Array, "8"]


def _near(error: Array, scale: float) -> Array:
    """1 at no error and 1/2 at `scale`, with a tail long enough to learn from."""
    return 1 / (1 + jnp.sum(jnp.square(error / scale)))


class TakeoffTask:
    """Jump on command, then fly the commanded course."""

    layout = takeoff.LAYOUT

    def __init__(self, skill: Takeoff, config: TaskConfig, key: PRNGKeyArray) -> None:
        self.skill, self.config = skill, config
        # Settling a fly costs as much as an episode, so episodes share a pool of stances.
        settle = jax.jit(jax.vmap(lambda key: stand(skill.body, key)))
        self._stances = settle(jax.random.split(key, config.stances))

    def reset(self, key: PRNGKeyArray) -> Episode:
        config = self.config
        pick, sensors, command, length, bias = jax.random.split(key, 5)
        index = jax.random.randint(pick, (), 0, config.stances)
        stance = jax.tree.map(lambda pool: pool[index], self._stances)
        return Episode(
            fly=self.skill.init(stance, sensors).launch(draw_command(command)),
            exact=measure(self.skill.body, stance.body, stance.motion),
            flight=Flight.start(),
            beats=jax.random.randint(length, (), config.min_beats, config.max_beats + 1),
            stroke_bias=config.stroke_bias * jax.random.normal(bias, (STROKE_SIZE,)),
        )

    def observe(self, episode: Episode) -> Observation:
        fly = episode.fly
        moved = fly.body.rotation.T @ fly.body.position_cm.at[2].set(0)
        extras = [jnp.tanh(moved), episode.flight.airborne, episode.stroke_bias, fly.urgency]
        return Observation(
            policy=takeoff.observe(fly, fly.sensed),
            critic=jnp.hstack([takeoff.observe(fly, episode.exact), *extras]),
            in_use=takeoff.actions_in_use(fly),
        )

    def step(
        self, episode: Episode, action: Float[Array, " action"], key: PRNGKeyArray
    ) -> tuple[Episode, StepResult]:
        kick_key, noise_key = jax.random.split(key)
        biased = action.at[:STROKE_SIZE].add(episode.stroke_bias)
        fly, motion = self.skill.step(self._kicked(episode.fly, kick_key), biased, noise_key)
        after = episode.replace(
            fly=fly.replace(stroke=action[:STROKE_SIZE] * fly.wings_open),  # the bias is hidden
            exact=measure(self.skill.body, fly.body, motion),
            flight=episode.flight.update(motion),
        )
        weights = vars(self.config.reward)
        terms = self._reward_terms(episode, after, motion)
        late = (fly.beat >= self.config.grounded_beats) & ~(after.flight.airborne & fly.flapping)
        return after, StepResult(
            reward=jnp.array([weights[name] * term for name, term in terms.items()]).sum(),
            failed=after.flight.struck | late,
            timed_out=fly.beat >= episode.beats,
            diverged=fly.body.diverged,
        )

    def _kicked(self, fly: TakeoffState, key: PRNGKeyArray) -> TakeoffState:
        """A jolt as the wings open, because flybody's soft feet push off unlike the rig's."""
        size = jnp.repeat(jnp.array([self.config.kick_cm_s, self.config.kick_rad_s]), 3)
        kick = size * jax.random.normal(key, (6,)) * (fly.flapping & ~fly.wings_open)
        return fly.replace(body=fly.body.replace(qvel=fly.body.qvel.at[:6].add(kick)))

    @staticmethod
    def _reward_terms(before: Episode, after: Episode, motion: Motion) -> dict[str, Array]:
        fly, flight = after.fly, after.flight
        flying = fly.wings_open
        launch_cm_s = CALM_LAUNCH_CM_S + (URGENT_LAUNCH_CM_S - CALM_LAUNCH_CM_S) * fly.urgency
        launched = flight.airborne & ~before.flight.airborne
        launched &= flight.lift_off_ms <= FAST_LIFT_OFF_MS - clock.STEP_MS
        miss_cm_s = motion.velocity_cm_s - fly.wanted_velocity_cm_s(fly.body.height_cm)
        return {
            "rise": (fly.beat <= 2) * jnp.clip(motion.velocity_cm_s[2] / (0.7 * launch_cm_s), 0, 1),
            "launch": launched * _near(flight.speed_cm_s - launch_cm_s, 10),
            "upright": flying * _near(tilt_from_hover_rad(fly.body.rotation), 0.5),
            "velocity": flying * _near(miss_cm_s, 15),
            "aim": flying * _near(flight.aim_error_rad(fly.course, motion.com_cm[-1]), 0.5),
            "steady": flying * _near(after.exact.spin_rad_s, 30),
            "smooth": flying * _near(fly.stroke - before.fly.stroke, 1.5),
        }


def main(settings: Settings, run: Run) -> None:
    skill = Takeoff(make_body(settings.backend))
    run.start(takeoffs.EVIDENCE, rig=skill.body.rig.digest())
    # Training, its validation and `eval.takeoff` draw from three streams, whatever their seeds.
    task_key, ppo_key = jax.random.split(trial_key(settings.seed, stream("training"), 0))
    test = takeoffs.TakeoffTest(skill, settings, stream_name="validation")
    validations = []

    def validate(policy: Policy) -> dict[str, Any]:
        validations.append(test.run(policy))
        return takeoffs.score(validations[-1])

    task = TakeoffTask(skill, settings.task, task_key)
    summary = train(task, skill.body.rig, settings, run, ppo_key, validate)
    run.finish(takeoffs.report(run, validations[-1]) | summary)


if __name__ == "__main__":
    launch("train.takeoff", Settings, main)
