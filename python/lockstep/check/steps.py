"""Records which of PyTorch's functions a run calls."""

from __future__ import annotations

from typing import Any

from torch.overrides import TorchFunctionMode

# Whether these are called depends on the dtype even in code that computes the same for each.
_CASTS_AND_QUERIES = {"__get__", "bfloat16", "double", "float", "half", "to", "type", "type_as"}


class Steps(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        if name not in _CASTS_AND_QUERIES:
            self.names.append(name)
        return func(*args, **(kwargs or {}))
