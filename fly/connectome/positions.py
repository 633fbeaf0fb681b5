"""The neurons' positions in space, if a connectome's annotations give them."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fly.connectome.graph import Connectome

log = logging.getLogger(__name__)

AXES = "pos_x", "pos_y", "pos_z"  # FlyWire's
JOINED = "position", "somalocation"  # BANC's and MaleCNS's, as "x, y, z"
_NUMBER = r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?"
_POINT = r"^[\[( ]*" + "[, ]+".join(f"(?P<{axis}>{_NUMBER})" for axis in "xyz") + r"[\]) ]*$"


def positions_of(connectome: Connectome) -> NDArray[np.float32] | None:
    """Each neuron's x, y and z in the source's own units, or None if no neuron has a position.

    A neuron's row is NaN if its annotation is not three numbers.
    """
    known = connectome.annotations
    texts = [known[name] for name in JOINED if name in known]
    if all(name in known for name in AXES):
        # A spreadsheet that separates cells with semicolons writes decimal commas. The comma in
        # 1,234 could also separate thousands, so it is not converted.
        decimal = r",(\d{1,2}|\d{4,})$", r".\1"
        axes = [pc.replace_substring_regex(known[x].cast(pa.string()), *decimal) for x in AXES]
        texts.insert(0, pc.binary_join_element_wise(*axes, " "))
    for text in texts:
        axes = pc.extract_regex(text, _POINT).flatten()
        points = np.stack([x.cast(pa.float32()).to_numpy(zero_copy_only=False) for x in axes], 1)
        unread = np.isnan(points[:, 0]) & np.asarray(pc.match_substring_regex(text, r"\w"))
        if unread.any():
            first = int(unread.argmax())
            example = connectome.ids[first], text[first].as_py()
            message = "%d positions are not three plain numbers, and are not drawn: %d has %r."
            log.warning(message, unread.sum(), *example)
        if np.isfinite(points).any():
            return points
    return None
