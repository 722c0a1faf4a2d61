"""Lockstep's Python side: is a compiled result wrong, or only rounded differently?"""

from __future__ import annotations

import importlib
from typing import Any

from .check.results import Finding, Result

__all__ = ["Finding", "Result", "assert_agrees", "check"]


def check(
    function: Any,
    *args: Any,
    kwargs: dict[str, Any] | None = None,
    backward: bool = True,
    **options: Any,
) -> Result:
    """Holds `torch.compile(function, **options)(*args, **kwargs)` against eager.

    With `backward`, gradients are compared too. The function, its arguments and all that they
    reach are left as they were. Dynamo's cache is cleared.
    """
    # PyTorch is slow to import, and the package is imported wherever pytest starts.
    api = importlib.import_module(".check.api", __name__)
    result: Result = api.check(function, args, kwargs or {}, options, backward)
    return result


def assert_agrees(function: Any, *args: Any, **keywords: Any) -> Result:
    """As `check`, but raises AssertionError with any verdict but "agree"."""
    __tracebackhide__ = True
    result = check(function, *args, **keywords)
    if not result:
        raise AssertionError(result)
    return result
