"""The base classes of release 6347335's experiments, built on today's one."""

import abc
import functools
from dataclasses import dataclass, field
from typing import Any, ClassVar

from fly.batch.grid import own_interventions
from fly.compat.parts import assemble
from fly.connectome import Connectome
from fly.experiments import Experiment as TodaysExperiment
from fly.experiments.escape.swatter_trial import SwatterTrial
from fly.loop import Latency, Loop
from fly.runs.settings import BrainSettings, MotorSettings
from fly.senses.looming import EyeConfig


@dataclass(frozen=True, kw_only=True)
class LoopSettings(BrainSettings, MotorSettings):
    eye: EyeConfig
    latency: Latency = field(default_factory=Latency)

    def loop(
        self, connectome: Connectome, reflex: Any, interventions: Any, census: bool = False
    ) -> Loop:
        parts = connectome, self.pilot(), reflex, None, self.neuron, self.eye
        return Loop.build(*parts, interventions, census, self.latency, self.brain_kernel)


@dataclass(frozen=True, kw_only=True)
class Study(TodaysExperiment):
    arms: ClassVar[Any]  # type: ignore[misc]  # It was no setting unless a subclass made it one.

    @abc.abstractmethod
    def loop_parts(self, connectome: Connectome) -> tuple[Any, Any, Any]: ...

    def make_loop(self, connectome: Connectome) -> Loop:
        senses, reflex, mover = self.loop_parts(connectome)
        common, own = self.interventions(), own_interventions(self.conditions())
        options = [common + each for each in own] or [common], self.latency, False
        return assemble(connectome, senses, self.neuron, reflex, mover, *options, self.brain_kernel)


@dataclass(frozen=True, kw_only=True)
class Experiment(LoopSettings, Study):
    @abc.abstractmethod
    def reflex(self, connectome: Connectome) -> Any: ...

    def loop_parts(self, connectome: Connectome) -> tuple[Any, Any, Any]:
        return self.make_senses(connectome), self.reflex(connectome), self.pilot()


def swat(loop: Loop, swing: Any, key: Any, active: Any, flying: bool = False) -> Any:
    return SwatterTrial(flying)(loop, swing, key, active)


swat_in_flight = functools.partial(swat, flying=True)


def evaluate(settings: Any, run: Any, figure: Any = None) -> None:
    """The main function of a skill's test, which was given the function that draws its figure."""
    if figure is not None:
        object.__setattr__(settings, "figure", figure)
    settings.execute(run)
