"""The report of a run, as one self-contained web page."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path

import jinja2

from fly.runs.console import Shown
from fly.runs.record import Record, text_of

PICTURES = ".png", ".gif", ".mp4"


def report(
    files: Sequence[Path],
    record: Record,
    caveat: str,
    transcript: Sequence[Shown],
    warnings: Sequence[str] = (),
    failure: str | None = None,
) -> str:
    """The report's HTML. `files` are the run's own, and `transcript` is what it printed."""
    pictures = {
        file.name: f"data:{mimetypes.guess_type(file.name)[0]};base64,"
        + base64.b64encode(file.read_bytes()).decode()
        for file in files
        if file.suffix in PICTURES
    }
    source = Path(__file__).with_name("report.html.jinja").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True)
    parts = {"caveat": caveat, "transcript": transcript, "pictures": pictures}
    parts |= {"warnings": warnings, "failure": failure or ""}
    return template.render(**record, **parts, record=text_of(record))
