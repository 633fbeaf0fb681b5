"""The settings that every live scene has, besides those of its experiment."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from fly.errors import Checked, InputError, Range, require_range
from fly.runs import BrainSettings, ListOf

MAX_FLIES, MAX_GROUPS = 64, 8
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Replay(Checked, group="replay"):
    """What a person did in a session of `ticks` ticks. Each action has the `tick` it preceded."""

    ticks: Annotated[int, Range(0, 2**40)]
    actions: list[dict[str, Any]] = field(default_factory=list)
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format_version > FORMAT_VERSION:
            raise InputError("This live session needs a later flyloop.")


@dataclass(frozen=True, kw_only=True)
class LiveSettings(BrainSettings):
    """configs/eval_live.yaml explains these. A scene's class of settings adds its experiment's."""

    scene: str
    host: str
    port: Annotated[int, Range(0, 65_535)]
    flies: Annotated[int, Range(1, MAX_FLIES)]
    groups: Annotated[int | None, Range(1, MAX_GROUPS)]
    lines: ListOf[Any]
    slots: Annotated[int, Range(1, 10**7)]
    history_s: Annotated[float, Range(0.5, 60)]
    run: str | None
    # A person types `trial=`, but an experiment has a method of that name.
    row: Annotated[int | None, Field(validation_alias=AliasChoices("trial", "row"))]
    export: bool
    replay: Replay | None

    def __post_init__(self) -> None:
        super().__post_init__()
        least = 1 + len(self.lines)
        require_range("The number of lines", len(self.lines), 0, MAX_GROUPS - 1)
        require_range("With these lines, groups", self.group_count, least, MAX_GROUPS)
        if self.flies < self.group_count:
            raise InputError(f"{self.group_count} groups need flies={self.group_count} or more.")

    @property
    def group_count(self) -> int:
        return self.groups or max(1 + len(self.lines), min(self.flies, 2))
