"""The files that an MJCF model is made of."""

import os
from pathlib import Path

import mujoco

from fly import inputs


def note_files(model: Path) -> None:
    """As inputs of the run: the model, and the files, meshes and textures that it includes."""
    for name in sorted(mujoco.mju_getXMLDependencies(str(model))):
        if Path(name).is_file():
            inputs.note(Path(name), os.path.relpath(name, model.parent))
