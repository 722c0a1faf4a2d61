"""Inductor's probe of the CPU's vector instructions, which runs g++ several times.

These functions leave its results in the worker, for all its forks.
"""

import contextlib
import functools
import importlib
from typing import Any

from . import toolchain_cache


def probe_module() -> Any:
    try:
        return importlib.import_module("torch._inductor.cpu_vec_isa")
    except ImportError:
        return importlib.import_module("torch._inductor.codecache")


@functools.cache
def finds_vector_instructions() -> bool:
    with toolchain_cache.as_inductors_cache():
        return bool(probe_module().valid_vec_isa_list())


@functools.cache
def prepare_for_override() -> None:
    """The probe fails in builds that keep SLEEF in a library of its own, such as conda-forge's.

    Inductor then writes scalar code, unless a program sets `cpp.vec_isa_ok`. But a process
    remembers only its first answer, so the other is worked out here.
    """
    probe = probe_module()
    config: Any = importlib.import_module("torch._inductor.config")
    probe.valid_vec_isa_list.cache_clear()
    for isa_class in {base for isa in probe.supported_vec_isa_list for base in type(isa).__mro__}:
        for member in vars(isa_class).values():
            with contextlib.suppress(AttributeError):
                member.cache_clear()
    with config.patch({"cpp.vec_isa_ok": True}):
        forced = probe.valid_vec_isa_list()
    probe.valid_vec_isa_list = lambda: forced if config.cpp.vec_isa_ok else []


def probe_for(source: str) -> bool:
    """Returns whether this call has changed what the probe answers."""
    if finds_vector_instructions() or "cpp.vec_isa_ok" not in source:
        return False
    is_first = prepare_for_override.cache_info().currsize == 0
    prepare_for_override()
    return is_first
