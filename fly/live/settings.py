"""The settings that every live scene has, besides those of its experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, ClassVar

from pydantic import AliasChoices, Field

from fly.base.defaults import default
from fly.errors import Checked, InputError, Range, require_range
from fly.runs import BrainSettings, ListOf, Unused
from fly.runs.settings import ReadsRuns

MAX_FLIES, MAX_GROUPS = 64, 8
FORMAT_VERSION = 2  # Version 1 had no action `lure`.
BULK_ONLY = "trials", "arms", "controls", "traces", "chunk", "resume"
WITH_A_RUN = "run", "row", "export", "host", "port", "out", "require_evidence", "modules"
History = Annotated[float, Range(0.5, 60)]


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
class LiveSettings(BrainSettings, ReadsRuns):
    """A scene's class of settings adds its experiment's to these."""

    bulk_only: ClassVar[Sequence[str]] = ()  # settings of the experiment that the scene ignores

    scene: str = "swatter"  # or flight, chamber, table, arena or robot
    host: str = "127.0.0.1"  # The page is not encrypted, so prefer a tunnel to another address.
    port: Annotated[int, Range(0, 65_535)] = 8080  # 0 takes any free port.
    flies: Annotated[int, Range(1, MAX_FLIES)] = 1
    # The flies take turns among this many groups, each with its own interventions. None gives a
    # batch two groups, or one more than it has lines.
    groups: Annotated[int | None, Range(1, MAX_GROUPS)] = None
    # Each selector is silenced in one group from the start. The first group stays intact.
    lines: ListOf[Any] = default([])
    # Up to this many neurons can be activated from the page.
    slots: Annotated[int, Range(1, 10**7)] = 1024
    history_s: History = 5  # This much is kept to scrub back over.
    run: str | None = None  # the folder of a stored run to open
    # A row of its trials.parquet. None is row 0, or the whole of a live session.
    row: Annotated[int | None, Field(validation_alias=AliasChoices("trial", "row"))] = default(
        None, key="trial"
    )
    export: bool = False  # With run=, write the 3D scene to scene.html in `out`, and serve no page.
    # A saved session keeps its actions here, so that eval.rerun can repeat it.
    replay: Replay | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        least = 1 + len(self.lines)
        require_range("The number of lines", len(self.lines), 0, MAX_GROUPS - 1)
        require_range("With these lines, groups", self.group_count, least, MAX_GROUPS)
        if self.flies < self.group_count:
            raise InputError(f"{self.group_count} groups need flies={self.group_count} or more.")

    def unused(self) -> Unused:
        if self.run is not None:
            names = (x.name for x in fields(self) if x.name not in WITH_A_RUN)
            return {"with run=, which has its own settings": [*names]}
        return {
            "without run=": ["trial", "export", "modules"],
            "in the live view": [*BULK_ONLY, *self.bulk_only],
        }

    @property
    def group_count(self) -> int:
        return self.groups or max(1 + len(self.lines), min(self.flies, 2))
