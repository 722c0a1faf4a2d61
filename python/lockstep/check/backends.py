"""What --target means for a script's `torch.compile`."""

from __future__ import annotations

import importlib
import os
from typing import Any

from ..user_files import load_file

_BACKENDS = {"torch:dynamo": "eager", "torch:aot_eager": "aot_eager", "torch:inductor": "inductor"}


def options_for(target: str) -> dict[str, Any]:
    """The keywords that take the place of the script's own."""
    if target == "torch:eager":
        return {"disable": True}
    if target.startswith("py:"):
        adapter = importlib.import_module("..adapters.user_compiler", __package__)
        path = os.path.abspath(target.removeprefix("py:"))
        backend = adapter.as_backend(load_file(path).compile)
        backend.__name__ = os.path.basename(path)
        return {"backend": backend, "dynamic": False}
    return {"backend": _BACKENDS.get(target) or target.removeprefix("torch:backend=")}


def target_for(backend: str) -> str:
    """For the name of a backend, or of the stage that stood for one."""
    targets = {name: target for target, name in _BACKENDS.items()}
    stages = {"export": "export", "decompositions": "export-nostrict-decall", "reference": "eager"}
    stages.update(aoti="aoti", compiled_autograd="compiled_autograd")
    if backend in stages:
        return f"torch:{stages[backend]}"
    return targets.get(backend, f"torch:backend={backend}")


def overridden(options: dict[str, Any], override: dict[str, Any]) -> dict[str, Any]:
    """`mode` and `options` speak to the backend that they were written for."""
    own = options.get("backend") or "inductor"
    keeps_all = override.get("backend", own) == own
    kept = {k: v for k, v in options.items() if keeps_all or k not in ("mode", "options")}
    return {**kept, **override}


def is_backend(target: str) -> bool:
    return target in (*_BACKENDS, "torch:eager") or target.startswith(("torch:backend=", "py:"))


def is_pytorchs(backend: Any) -> bool:
    return backend is None or backend in _BACKENDS.values()
