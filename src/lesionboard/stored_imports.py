"""What the MLflow models of version 0.1.0 import.

Each holds a script that names these modules. MLflow runs it against the model's own copy of
Lesionboard, unless the process has already imported this one.
"""

import pkgutil
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

STORED = {
    "lesionboard.bundle": (),
    "lesionboard.bundle.model": ("lesionboard.inference.model:Model",),
    "lesionboard.data.sheets": (
        "lesionboard.data.readers.boxes:parse_box",
        "lesionboard.data.readers.sheets:parse_spacing",
    ),
}


class StoredImports:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in STORED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for address in STORED[module.__name__]:
            setattr(module, address.partition(":")[2], pkgutil.resolve_name(address))
