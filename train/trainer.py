"""A training run: PPO with a progress bar, checkpoints and a learning curve."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from matplotlib.figure import Figure

from configs.command import Command
from fly.body import make_body
from fly.errors import require_range
from fly.motor.pilot import Pilot
from fly.motor.policy import save_policy
from fly.runs import trying
from fly.runs.batching import stream, trial_key
from fly.runs.console import progress, say
from fly.runs.folder import Run
from fly.runs.settings import MotorSettings
from train.episodes import SkillTask, TaskConfig
from train.ppo import PPO, Learner, PPOConfig

CHECKPOINT_VERSION = 1
Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class TrainSettings(MotorSettings):
    ppo: PPOConfig
    task: TaskConfig
    checkpoints: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("checkpoints", self.checkpoints, 1, 10_000)


def training(kind: type[SkillTask]) -> Command:
    return Command(TrainSettings, functools.partial(train, kind))


def train(kind: type[SkillTask], settings: TrainSettings, run: Run) -> None:
    """Train from scratch, and leave the last policy in the run's `policy` folder."""
    kind.check(settings.task)
    pilot = Pilot.load(make_body(settings.backend), settings.policy)
    run.start(trying.EVIDENCE, hashes=pilot.digests())
    # Training, its validation and evaluation draw from three streams, whatever their seeds.
    task_key, ppo_key = jax.random.split(trial_key(settings.seed, stream("training"), 0))
    tryout = trying.Tryout(kind.validation, settings, "validation")
    say("Preparing the starts of episodes")
    task, config, rig = kind(pilot, settings.task, task_key), settings.ppo, pilot.motor.body.rig
    ppo = PPO(task, config)
    learner, iterate = ppo.init(ppo_key), jax.jit(ppo.iterate, donate_argnums=0)
    stops = np.ceil(np.linspace(0, config.iterations, settings.checkpoints + 1)[1:])
    curve: list[Row] = []
    with progress("training", config.iterations * config.steps_per_iteration, "beats") as done:
        for iteration in range(1, config.iterations + 1):
            learner, metrics = iterate(learner)
            steps = iteration * config.steps_per_iteration
            row = {"steps": steps} | {name: value.item() for name, value in metrics.items()}
            done(config.steps_per_iteration)
            if iteration in stops:
                origin = {"command": run.command, "seed": settings.seed, "steps": steps}
                folder = run.folder / "checkpoints" / f"{steps:012d}"
                _save_learner(folder / "learner", learner)
                save_policy(folder / "policy", learner.policy, task.layout, rig, origin)
                policies = pilot.policies | {task.skill.name: learner.policy}
                trials = tryout.run(pilot.replace(policies=policies))
                row |= trying.score(kind.validation, trials)
                say(f"{steps:,} beats: {100 * (row['success_rate'] or 0):.1f} % success")
            curve.append(row)
            run.logger.point(steps, row)
    save_policy(run.folder / "policy", learner.policy, task.layout, rig, origin)
    run.save_table("curve", {name: [row.get(name) for row in curve] for name in curve[-1]})
    run.save_figure("learning_curve", _figure(curve))
    trying.report(run, kind.validation, trials)
    totals = {
        "steps": steps,
        "diverged_episodes": sum(row["diverged_episodes"] for row in curve),
        "checkpoints": [row for row in curve if "success_rate" in row],
    }
    run.finish(trying.score(kind.validation, trials) | totals)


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
        if rows := [row for row in curve if f"{name}_low" in row]:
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
