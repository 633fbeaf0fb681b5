"""Everything that exists only so that programs and files of earlier releases keep working.

Nothing here is part of the design, and new code should use none of it. `names` lists the modules
and names that have moved, and `attributes` gives today's classes their earlier attributes.
`experiment` and `parts` adapt the earlier interfaces, and `checkpoints` reads earlier files.

Importing `fly` installs the import hook below. It imports nothing until an alias is needed.
"""

import functools
import importlib
import importlib.abc
import importlib.machinery
import pkgutil
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from fly.compat.attributes import PATCHES
from fly.compat.names import GONE, MOVED, RENAMED


def _look_up(module: str, name: str) -> Any:
    """What `name` meant in an earlier release's `module`."""
    if target := RENAMED.get(module, {}).get(name):
        return pkgutil.resolve_name(target)
    homes = [] if name.startswith("__") else MOVED.get(module, "").split()
    for home in map(importlib.import_module, homes):
        if name in vars(home):
            return vars(home)[name]
    if name == "__all__" and module in GONE:
        found = vars(importlib.import_module(MOVED[module].split()[0]))
        return [*(x for x in found if not x.startswith("_")), *RENAMED.get(module, ())]
    raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """It makes the modules that are gone, and adds the earlier names to those that remain."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name in GONE:
            is_package = any(each.startswith(f"{name}.") for each in GONE)
            return importlib.machinery.ModuleSpec(name, self, is_package=is_package)
        if name not in MOVED and name not in RENAMED and name not in PATCHES:
            return None
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path)
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_add(module: ModuleType) -> None:
                execute(module)
                self.exec_module(module)

            spec.loader.exec_module = execute_and_add
        return spec

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = functools.partial(_look_up, module.__name__)
        if patch := PATCHES.get(module.__name__):
            patch(module)


def install() -> None:
    sys.meta_path.insert(0, _Aliases())
