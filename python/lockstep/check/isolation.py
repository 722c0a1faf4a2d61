"""Keeps a rehearsal from printing, writing files or reaching outside the process."""

from __future__ import annotations

import builtins
import contextlib
import functools
import io
import logging
import os
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Iterator
from typing import Any
from unittest import mock

import torch

from . import user_code
from .errors import Unrepeatable

# Audit events that change the world.
_IRREVERSIBLE = {
    "builtins.input", "os.link", "os.posix_spawn", "os.remove", "os.rename", "os.rmdir",
    "os.symlink", "os.system", "os.truncate", "shutil.move", "shutil.rmtree", "socket.connect",
    "socket.sendto", "subprocess.Popen",
}  # fmt: skip
_COMPILER_FOLDERS = ("/torch/_dynamo/", "/torch/_inductor/", "/torch/_functorch/", "/triton/")


def _on_behalf_of_user() -> bool:
    """The compiler's caches and imports need their files, even in a rehearsal."""
    for path, _ in reversed(user_code.stack()):
        if user_code.is_user_file(path):
            return True
        if path.startswith("<frozen importlib") or any(f in path for f in _COMPILER_FOLDERS):
            return False
    return False


@functools.cache
def _watched_threads() -> set[int]:
    """An audit hook cannot be removed, so there is one for the process."""
    threads: set[int] = set()

    def audit(event: str, _: Any) -> None:
        if event in _IRREVERSIBLE and threading.get_ident() in threads and _on_behalf_of_user():
            raise Unrepeatable(f"it calls {event}; do that outside the compiled function")

    sys.addaudithook(audit)
    return threads


@contextlib.contextmanager
def _held_still(file: Any) -> Iterator[None]:
    """An open file loses what is written to it, or goes back to where it was being read."""
    if file.writable():
        file.flush()
        descriptor = file.fileno()
        real, sink = os.dup(descriptor), os.open(os.devnull, os.O_RDWR)
        os.dup2(sink, descriptor, inheritable=os.get_inheritable(descriptor))
        os.close(sink)
        try:
            with mock.patch.object(file, "close", lambda: None):
                yield
        finally:
            file.flush()
            os.dup2(real, descriptor, inheritable=os.get_inheritable(descriptor))
            os.close(real)
    else:
        position = file.tell()
        try:
            yield
        finally:
            file.seek(position)


@contextlib.contextmanager
def _files_diverted() -> Iterator[None]:
    """Files opened for writing go to a scratch folder, from which they can be read back."""
    real_open, real_save, thread = builtins.open, torch.save, threading.get_ident()
    diverted: dict[str, str] = {}
    with contextlib.ExitStack() as stack:
        folder = functools.cache(lambda: stack.enter_context(tempfile.TemporaryDirectory()))

        def divert(file: Any, writes: bool) -> Any:
            is_path = isinstance(file, (str, bytes, os.PathLike))
            if not is_path or threading.get_ident() != thread:
                return file
            path = os.path.abspath(os.fsdecode(file))
            if writes and path not in diverted and _on_behalf_of_user():
                diverted[path] = os.path.join(folder(), str(len(diverted)))
            return diverted.get(path, file)

        def open_(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
            if "r" in mode and "+" in mode and _on_behalf_of_user():
                raise Unrepeatable(f"it updates the file {file} in place")
            return real_open(divert(file, "r" not in mode), mode, *args, **kwargs)

        def save(obj: Any, f: Any, *args: Any, **kwargs: Any) -> Any:
            return real_save(obj, divert(f, True), *args, **kwargs)

        for owner, name, stand_in in (builtins, "open", open_), (io, "open", open_):
            stack.enter_context(mock.patch.object(owner, name, stand_in))
        stack.enter_context(mock.patch.object(torch, "save", save))
        yield


@contextlib.contextmanager
def isolated(files: Iterable[Any]) -> Iterator[None]:
    """`files` are the open ones that the call can reach."""
    with contextlib.ExitStack() as stack:
        for file in files:
            # It may be closed, or have neither a descriptor nor a position.
            with contextlib.suppress(OSError, ValueError):
                stack.enter_context(_held_still(file))
        sink = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="replace")
        stack.enter_context(contextlib.redirect_stdout(sink))
        stack.enter_context(contextlib.redirect_stderr(sink))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.enter_context(_files_diverted())
        _watched_threads().add(threading.get_ident())
        stack.callback(_watched_threads().discard, threading.get_ident())
        yield
