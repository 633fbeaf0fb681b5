"""Users' text, such as the name of a cell type, made safe to show."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """With control characters written out, so that a terminal shows them and does not obey them."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def literal(text: str) -> str:
    """For Matplotlib, which would read what lies between two dollar signs as a formula."""
    return printable(text).replace("$", r"\$")
