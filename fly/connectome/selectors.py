"""Picking neurons: `LC4`, `LC4@side:left`, `class:olfactory`, `LC%`, `role:escape`, ids, files."""

import logging
import numbers
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from fly.connectome.graph import Connectome, Selector, positions_of
from fly.connectome.sheet import Sheet, read_sheet
from fly.connectome.vocabulary import SPELLINGS, standard
from fly.errors import InputError, suggest

log = logging.getLogger(__name__)

ID_COLUMNS = ("id", "neuron_id", "root_id")
Mask = NDArray[np.bool_]


class _NoMatchError(InputError):
    """A name that no neuron has."""


def select(connectome: Connectome, selector: Selector | None) -> NDArray[np.intp]:
    """The neurons' positions, in order. A list is a union. A name that picks none is an error."""
    return np.flatnonzero(mask_of(connectome, selector))


def mask_of(connectome: Connectome, selector: Selector | None) -> Mask:
    """As `select`, but a boolean for each neuron."""
    chosen = np.zeros(connectome.size, bool)
    for term in _terms(selector):
        chosen |= _term(connectome, term, roles=())
    return chosen


def positions_in(connectome: Connectome, sheet: Sheet, column: str) -> NDArray[np.intp]:
    """The positions of the neurons that a user's table names by id."""
    found = positions_of(sheet.ids(column), connectome.ids)
    sheet.refuse(found < 0, column, f"is not in the connectome {connectome.name}")
    return found


def _terms(selector: Selector | None) -> list[str]:
    if selector is None:
        return []
    listed = isinstance(selector, Iterable) and not isinstance(selector, str)
    terms = list(selector) if listed else [selector]  # type: ignore[arg-type]
    for term in terms:
        if isinstance(term, bool) or not isinstance(term, str | numbers.Integral):
            raise InputError(f"{term!r} is not a selector. Write a name, or an id in full digits.")
    return [str(term).strip() for term in terms]


def _term(connectome: Connectome, term: str, roles: tuple[str, ...]) -> Mask:
    """The neurons that fit every part of `a@b@c`."""
    # A path may hold an @ of its own.
    whole_path = term.startswith("file:") and Path(term[5:]).expanduser().is_file()
    parts = [term] if whole_path else term.split("@")
    chosen = np.logical_and.reduce([_part(connectome, part.strip(), roles) for part in parts])
    if not chosen.any():
        raise _NoMatchError(f"{term} selects no neuron in the connectome {connectome.name}.")
    return chosen


def _part(connectome: Connectome, part: str, roles: tuple[str, ...]) -> Mask:
    key, colon, value = part.partition(":")
    if not colon:
        key, value = "id" if part.isdecimal() else "type", part
    key = key.lower()
    if key == "role":
        return _role(connectome, value, roles)
    if key == "file":
        return _listed_in(connectome, Path(value).expanduser())
    if key != "id":
        return _annotated(connectome, key, value)
    if not (
        value.isdecimal() and len(value) < 20 and (found := connectome.ids == int(value)).any()
    ):
        raise InputError(
            f"The connectome {connectome.name} has no neuron {value}. Ids change between releases."
        )
    return found


def _role(connectome: Connectome, role: str, roles: tuple[str, ...]) -> Mask:
    """A role lists types that a smaller graph may lack, so a missing one is only a warning."""
    if role not in connectome.roles:
        raise InputError(f"There is no role {role}. The roles: {', '.join(connectome.roles)}.")
    if role in roles:
        raise InputError(f"The role {role} is defined by itself.")
    chosen, missing = np.zeros(connectome.size, bool), []
    for term in _terms(connectome.roles[role]):
        try:
            chosen |= _term(connectome, term, (*roles, role))
        except _NoMatchError as error:
            missing.append(str(error))
    if not chosen.any():
        raise InputError(
            f"The role {role} ({connectome.roles[role]}) selects no neuron in the connectome"
            f" {connectome.name}. Set connectome.roles.{role}."
        )
    for message in missing:
        log.warning("Role %s: %s", role, message)
    return chosen


def _listed_in(connectome: Connectome, path: Path) -> Mask:
    sheet = read_sheet(path, bare_column=ID_COLUMNS[0])
    column = next((name for name in ID_COLUMNS if name in sheet), ID_COLUMNS[0])
    sheet.require(column)
    chosen = np.zeros(connectome.size, bool)
    chosen[positions_in(connectome, sheet, column)] = True
    return chosen


def _annotated(connectome: Connectome, column: str, value: str) -> Mask:
    if column not in connectome.annotations:
        known = ", ".join(connectome.annotations) or "none"
        raise _NoMatchError(
            f"The connectome {connectome.name} has no annotation `{column}`, so {value} selects"
            f" nothing. Its annotations: {known}."
        )
    values = connectome.annotations[column]
    wanted = standard(column, value) if column in SPELLINGS else value
    # In LIKE, % is the wildcard that we want, and _ is one that we don't.
    pattern = wanted.replace("\\", "\\\\").replace("_", "\\_")
    chosen = np.asarray(pc.and_(pc.match_like(values, pattern), pc.not_equal(values, "")))
    if not chosen.any():
        raise _NoMatchError(
            f"No neuron of the connectome {connectome.name} has the {column} {value!r}."
            + suggest(value, values.unique().to_pylist())
        )
    return chosen
