"""Tells the user's code from that of libraries, and finds its lines."""

from __future__ import annotations

import functools
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterable
from typing import Any

Line = tuple[str, int]

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_FIRST_FOLDER = os.getcwd()  # The script may leave it.
_OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_framework_file(path: str) -> bool:
    """PyTorch's, Python's or ours."""
    torch_folder = os.path.dirname(sys.modules["torch"].__file__ or "") + os.sep
    if path.startswith((torch_folder, _OWN_FOLDER, "<frozen", "<eval_with_key")):
        return True
    return path.startswith(_STANDARD_LIBRARY) and "-packages" not in path


@functools.cache
def is_user_file(path: str) -> bool:
    if not path or path == "<string>" or is_framework_file(path):
        return False
    return not re.search(r"/(site|dist)-packages/|/torchinductor_|/[a-z0-9]{52}\.py$", path)


def is_user_module(module: Any) -> bool:
    names = getattr(module, "__dict__", {})
    return names.get("__name__") == "__main__" or is_user_file(str(names.get("__file__") or ""))


def is_user_class(cls: type) -> bool:
    # A file that was run by path leaves no module behind.
    name = str(cls.__module__)
    if name in sys.modules:
        return is_user_module(sys.modules[name])
    return name.partition(".")[0] not in sys.modules and name != "pybind11_builtins"


def spelled(line: Line) -> str:
    path, number = line
    relative = os.path.relpath(path, _FIRST_FOLDER) if os.path.isabs(path) else path
    return f"{path if relative.startswith('..') else relative}:{number}"


def innermost(lines: Iterable[Line]) -> str:
    """FILE:LINE of the user's last among `lines`, which start with the outermost; else ""."""
    own = [line for line in lines if is_user_file(line[0])]
    return spelled(own[-1]) if own else ""


def stack() -> list[Line]:
    frames = traceback.walk_stack(sys._getframe())
    return [(frame.f_code.co_filename, number) for frame, number in frames][::-1]


def raising_lines(error: BaseException) -> list[Line]:
    frames = traceback.walk_tb(error.__traceback__)
    return [(frame.f_code.co_filename, number) for frame, number in frames]


def lines_in(trace: str) -> list[Line]:
    """Those of a printed traceback."""
    return [(path, int(n)) for path, n in re.findall(r'File "([^"]+)", line (\d+)', trace)]


def code_of(function: Any) -> Any:
    """The code object that a call of a function, method or module starts in, or None."""
    function = getattr(function, "func", function)
    if getattr(function, "__name__", "") == "_call_impl":
        function = function.__self__
    return getattr(inspect.unwrap(getattr(function, "forward", function)), "__code__", None)


def definition(function: Any) -> str:
    code = code_of(function)
    return innermost([(code.co_filename, code.co_firstlineno)]) if code else ""
