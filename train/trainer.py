"""A training run: PPO with a progress bar, checkpoints and a learning curve."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from jaxtyping import PRNGKeyArray
from matplotlib.figure import Figure

from fly.body.rig import Rig
from fly.errors import require_range
from fly.motor.policy import Policy, save_policy
from fly.runs.console import progress, say
from fly.runs.folder import Run
from fly.runs.settings import RunSettings
from train.ppo import PPO, Learner, PPOConfig
from train.task import Task

CHECKPOINT_VERSION = 1
Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TrainSettings(RunSettings):
    ppo: PPOConfig
    checkpoints: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("checkpoints", self.checkpoints, 1, 10_000)


def train(
    task: Task,
    rig: Rig,
    settings: TrainSettings,
    run: Run,
    key: PRNGKeyArray,
    validate: Callable[[Policy], Mapping[str, Any]],
) -> dict[str, Any]:
    """Train, leave the last policy in the run's `policy` folder, and return a summary.

    `validate` scores each checkpoint's policy; its scores must include a `success_rate`.
    """
    config = settings.ppo
    ppo = PPO(task, config)
    learner, iterate = jax.jit(ppo.init)(key), jax.jit(ppo.iterate)
    stops = np.ceil(np.linspace(0, config.iterations, settings.checkpoints + 1)[1:])
    curve: list[Row] = []
    with progress("training", config.iterations * config.steps_per_iteration, "beats") as done:
        for iteration in range(1, config.iterations + 1):
            learner, metrics = iterate(learner)
            steps = iteration * config.steps_per_iteration
            row = {"steps": steps} | {name: value.item() for name, value in metrics.items()}
            done(config.steps_per_iteration)
            if iteration in stops:
                training = {"command": run.command, "seed": settings.seed, "steps": steps}
                folder = run.folder / "checkpoints" / f"{steps:012d}"
                _save_learner(folder / "learner", learner)
                save_policy(folder / "policy", learner.policy, task.layout, rig, training)
                row |= validate(learner.policy)
                say(f"{steps:,} beats: {100 * row['success_rate']:.1f} % success")
            curve.append(row)
            run.logger.point(steps, row)
    save_policy(run.folder / "policy", learner.policy, task.layout, rig, training)
    run.save_table("curve", {name: [row.get(name) for row in curve] for name in curve[-1]})
    run.save_figure("learning_curve", _figure(curve))
    return {
        "steps": steps,
        "diverged_episodes": sum(row["diverged_episodes"] for row in curve),
        "checkpoints": [row for row in curve if "success_rate" in row],
    }


def _save_learner(folder: Path, learner: Learner) -> None:
    """The networks, the optimiser, every environment and the random key."""
    state = learner.replace(key=jax.random.key_data(learner.key))
    with ocp.StandardCheckpointer() as checkpointer:
        metadata = {"format_version": CHECKPOINT_VERSION}
        checkpointer.save(folder.resolve(), state, custom_metadata=metadata)


def _figure(curve: list[Row]) -> Figure:
    figure = Figure((9, 3.5), layout="constrained")
    reward, success = figure.subplots(1, 2, sharex=True)
    reward.plot([row["steps"] / 1e6 for row in curve], [row["reward"] for row in curve])
    reward.set(xlabel="Wingbeats (millions)", ylabel="Reward per beat, while exploring")
    for name in ("success", "urgent"):
        if rows := [row for row in curve if f"{name}_rate" in row]:
            x = [row["steps"] / 1e6 for row in rows]
            rate, low, high = (
                [100 * row[f"{name}_{part}"] for row in rows] for part in ("rate", "low", "high")
            )
            success.plot(x, rate, "o-", label=name)
            success.fill_between(x, low, high, alpha=0.2)
    success.set(xlabel="Wingbeats (millions)", ylabel="Trials (%), with 95 % intervals")
    success.set_ylim(-2, 102)
    success.legend()
    return figure
