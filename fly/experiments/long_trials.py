"""The limits on the `duration_s` of an experiment whose trials may last for minutes."""

from collections.abc import Sequence

from fly import clock
from fly.errors import require_range
from fly.loop.controls import MAX_RECORDED_TICKS, PLAYBACK_ARMS

MAX_TRACED_S = 60


def require_recordable(duration_s: float, arms: Sequence[str]) -> None:
    if {*PLAYBACK_ARMS} & {*arms}:
        name = "With time_shuffled or replay, duration_s, as with constant_rate,"
        require_range(name, duration_s, 0, int(MAX_RECORDED_TICKS * clock.TICK_S))


def require_traceable(duration_s: float, rows: Sequence[int]) -> None:
    if rows:
        require_range("For a trace or a video, duration_s", duration_s, 0, MAX_TRACED_S)
