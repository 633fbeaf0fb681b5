"""The one clock that brain and body share."""

import math

from fly.errors import InputError

STEP_US = 100
STEPS_PER_TICK = 46  # A tick is one wingbeat at 217 Hz.
TICK_US = STEP_US * STEPS_PER_TICK

STEP_MS = STEP_US / 1e3
STEP_S = STEP_US / 1e6
TICK_MS = TICK_US / 1e3
TICK_S = TICK_US / 1e6


def whole_steps(name: str, time_ms: float) -> int:
    """Convert `time_ms` to steps. A time between two steps is refused, never rounded."""
    steps = time_ms / STEP_MS
    if not math.isfinite(steps) or abs(steps - round(steps)) > 1e-6:
        raise InputError(f"{name} must be a multiple of the {STEP_MS} ms step, not {time_ms}.")
    return round(steps)


def ticks_covering(time_s: float, tick_s: float = TICK_S) -> int:
    """The fewest whole ticks that last `time_s` or longer."""
    return math.ceil(time_s / tick_s - 1e-9)


def substeps(physics_step_us: int) -> int:
    """The number of physics steps in one step of the clock."""
    if physics_step_us not in (fitting := [x for x in range(1, STEP_US + 1) if not STEP_US % x]):
        raise InputError(
            f"physics_step_us={physics_step_us} does not fit the clock's step of {STEP_US} us:"
            f" it must be one of {', '.join(map(str, fitting))}."
        )
    return STEP_US // physics_step_us
