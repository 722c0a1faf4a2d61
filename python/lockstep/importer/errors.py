"""Refusals, and the line of the user's code that they point at."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable
from types import FrameType

import torch

_OWN_FOLDERS = (os.path.dirname(torch.__file__) + os.sep, os.path.dirname(__file__) + os.sep)
_CHECK_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "check", "")
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_user_code(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    if path.startswith((*_OWN_FOLDERS, _CHECK_FOLDER, "<")):
        return False
    return not path.startswith(_STANDARD_LIBRARY) or "site-packages" in path


def _first_user_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    lines = (f"{f.f_code.co_filename}:{line}" for f, line in frames if is_user_code(f))
    return next(lines, "")


def user_line() -> str:
    """FILE:LINE of the innermost user code on the stack, or "" if there is none."""
    return _first_user_line(traceback.walk_stack(sys._getframe()))


def raising_line(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}"
    return _first_user_line(reversed(list(traceback.walk_tb(error.__traceback__))))


def is_own_fault(error: BaseException) -> bool:
    """PyTorch's errors surface in the importer's code too, but as RuntimeError or from `run`."""
    code = list(traceback.walk_tb(error.__traceback__))[-1][0].f_code
    is_ours = code.co_filename.startswith(_OWN_FOLDERS[1]) and code.co_name != "run"
    return is_ours and not isinstance(error, (RuntimeError, SyntaxError))


def describe(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
    return f"{type(error).__name__}: {text[:300]}"


class Refusal(BaseException):
    """The file does something that no program can hold.

    Not an Exception, so that it passes the `except` clauses of the code being traced.
    """

    def __init__(self, reason: str, line: str | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = user_line() if line is None else line
