"""What it takes to open and resume the run folders of release 6347335."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fly.roles import CORD_ROLES

log = logging.getLogger(__name__)

# Some sources once left these roles empty. A run that had one empty can't have used it.
FILLED_LATER = [f"connectome.roles.{role}" for role in (*CORD_ROLES, "bitter")]
# The default of these settings in their class is what earlier runs did. Their config has another.
_CHANGED_LATER = "shortcuts", "wake_load", "physics"


def settings_added_since(settings: Any, config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that a run's `config` lacks, with the values that give its behaviour."""
    fields = [x for x in dataclasses.fields(settings) if x.name not in config]
    return {x.name: x.default for x in fields if x.name in _CHANGED_LATER}


def hashes_all(record: Mapping[str, Any]) -> bool:
    """That release hashed only the graph, the rig and the policies, and it listed no files."""
    return "corrections" in record["provenance"]


def warn_of_missing_hashes(record: Mapping[str, Any]) -> None:
    if not hashes_all(record):
        log.warning(
            "An earlier flyloop began this run, and did not hash its files of ids or spikes,"
            " nor the connectome's annotations. If you have edited one since, start again."
        )


def warn_of_a_failed_replay(summary: Mapping[str, Any], folder: Path) -> None:
    """That release did not mark such a run as failed."""
    arms = summary.get("arms")
    replay = arms.get("replay", {}) if isinstance(arms, dict) else {}
    if replay.get("spikes_as_recorded", 0) < replay.get("trials", 0):
        log.warning("The replay in %s gave other spikes, so that run can't be trusted.", folder)
