"""The files and modules that --preload and py:FILE name."""

import hashlib
import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def load_file(path: str) -> Any:
    """Imports it once, with its own folder on the path."""
    import importlib.util
    import os
    import re
    import sys

    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == path:
            return module
    folder, name = os.path.split(os.path.splitext(path)[0])
    name = re.sub(r"\W", "_", name)
    while name in sys.modules:
        name += "_"
    sys.path.append(folder)
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def is_file(name: str) -> bool:
    return name.endswith(".py")


def statement_for(name: str) -> str:
    """Loads a file, given by its full path, or a module."""
    return f"load_file({name!a})" if is_file(name) else f"import {name}"


def located(name: str) -> str:
    """A module of the current folder becomes its file, which a script can find from anywhere."""
    if is_file(name):
        return os.path.abspath(name)
    return os.path.abspath(f"{name}.py") if os.path.isfile(f"{name}.py") else name


def digest(names: Sequence[str]) -> str:
    """Changes when one of the files does."""
    contents = hashlib.sha256()
    for name in names:
        spec = None if is_file(name) else importlib.util.find_spec(name.split(".")[0])
        path = Path(spec.origin or "") if spec else Path(name)
        contents.update(path.read_bytes() if path.is_file() else name.encode())
    return contents.hexdigest()[:12]
