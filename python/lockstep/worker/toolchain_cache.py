"""What Inductor builds before its first CPU kernel, kept between runs.

That is its probe of the CPU, and precompiled headers. No program's code is kept here.
"""

import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import torch

# A folder takes up to a gigabyte, and a nightly PyTorch gets a new one each day.
UNUSED_SECONDS = 3 * 24 * 3600


def installation() -> str:
    """Inductor's own keys cover the flags, but not a rebuilt PyTorch, nor our header's compiler."""
    compiler = os.environ.get("CXX", "g++")
    files = [torch.__file__, torch._C.__file__, shutil.which(compiler)]
    stamps = [(os.path.realpath(file), os.stat(file).st_mtime) for file in files if file]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]


@functools.cache
def folder() -> Path:
    root = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "lockstep")
    own = root / f"toolchain-{installation()}"
    try:
        own.mkdir(parents=True, exist_ok=True)
        os.utime(own)
    except OSError:  # A container's home may be read-only.
        return Path(tempfile.gettempdir())
    for other in root.glob("toolchain-*"):
        with contextlib.suppress(OSError):
            if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(other)
    return own


@functools.cache
def key_caches_by_installation() -> None:
    """Each fork would otherwise hash PyTorch's source and Triton's library, for seconds."""
    from torch._inductor import codecache

    key = installation()
    setattr(codecache, "triton_key", lambda: key)  # noqa: B010
    with contextlib.suppress(AttributeError, RuntimeError):  # An old version, or hashed already.
        codecache.torch_key.set(key.encode())


def keep_precompiled_headers() -> None:
    from torch._inductor import codecache

    os.utime(folder())
    setattr(codecache, "_HEADER_DIR", str(folder() / "headers"))  # noqa: B010
    setattr(codecache, "_HEADER_LOCK_DIR", str(folder() / "locks"))  # noqa: B010


@contextlib.contextmanager
def as_inductors_cache() -> Iterator[None]:
    from torch._inductor import codecache

    with mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=str(folder())):
        try:
            yield
        finally:
            # Old versions remember the folder, and programs must not be cached there.
            getattr(codecache.cache_dir, "cache_clear", lambda: None)()
