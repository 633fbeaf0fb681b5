"""The settings that commands share."""

from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

from fly.backend import resolve_backend
from fly.brain import LIF
from fly.connectome import Connectome, load_connectome
from fly.errors import require_range
from fly.runs.batching import MAX_TRIALS
from fly.runs.logger import LoggerConfig

T = TypeVar("T")
# `arms=intact` means `arms=[intact]`.
ListOf = Annotated[list[T], BeforeValidator(lambda x: x if isinstance(x, list) else [x])]


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    out: str
    seed: int
    trials: int
    backend: str
    chunk: int | None
    logger: LoggerConfig

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**32 - 1)
        require_range("trials", self.trials, 1, MAX_TRIALS)
        if self.chunk is not None:
            require_range("chunk", self.chunk, 1, 65_536)
        object.__setattr__(self, "backend", resolve_backend(self.backend))


@dataclass(frozen=True, kw_only=True)
class MotorSettings(RunSettings):
    policy: dict[str, str | None]  # by skill; None is the shipped one


@dataclass(frozen=True)
class ConnectomeSettings:
    source: str
    path: str | None = None
    roles: dict[str, Any] = field(default_factory=dict)

    def load(self) -> Connectome:
        return load_connectome(self.source, self.path, self.roles)


@dataclass(frozen=True, kw_only=True)
class BrainSettings(RunSettings):
    connectome: ConnectomeSettings
    neuron: LIF
    silence: Any  # a selector, checked by `select`: a typed field would turn a float into an id
