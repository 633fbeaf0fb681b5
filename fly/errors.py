"""The error that a user can mend."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting or file is wrong. The message names the cause, so commands print it alone."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to `word`, or '' if none is near."""
    by_fold = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word.casefold(), by_fold, n=4)
    return f" Did you mean {', '.join(by_fold[name] for name in near)}?" if near else ""


def require_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a value outside [low, high], NaN, and a boolean."""
    if type(value).__name__ == "bool":  # NumPy's too
        raise InputError(f"{name} must be a number, not {value}.")
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {value}.")


def require_choice(name: str, value: str, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    choices = list(choices)
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
