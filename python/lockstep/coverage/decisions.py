"""What Inductor's scheduler and code generators may decide, each known by a call that follows."""

import contextlib
import functools
import importlib
import inspect
from collections.abc import Iterator
from typing import Any
from unittest import mock

# The name, the device type if only one has it, and the module, class and method.
DECISIONS = [
    ("fusion", "", "scheduler FusedSchedulerNode __init__"),
    ("new loop order", "", "scheduler SchedulerNode apply_new_loop_order"),
    ("in-place buffer", "", "codegen.common KernelArgs make_inplace"),
    ("reused buffer", "", "codegen.wrapper ReuseLine codegen"),
    ("unrolled reduction", "", "ir Reduction _unroll_reduction_fn"),
    ("Welford reduction", "", "ir WelfordReduction create"),
    ("concatenation in place", "", "ir ConcatKernel create"),
    ("copy for a library kernel", "", "ir ExternKernel copy_input"),
    ("library kernel", "", "ir FallbackKernel create"),
    ("matrix template", "", "ir TemplateBuffer __init__"),
    ("foreach kernel", "cuda", "scheduler ForeachKernelSchedulerNode __init__"),
    ("vectorised kernel", "cpu", "codegen.cpp CppVecKernel store"),
    ("vectorised reduction", "cpu", "codegen.cpp CppVecKernel reduction"),
    ("gathered vector", "cpu", "codegen.cpp CppVecKernel _load_or_store_non_contiguous"),
    ("two-dimensional tiles", "cpu", "codegen.cpp CppTile2DKernel __init__"),
    ("outer loop fusion", "cpu", "codegen.cpp OuterLoopFusedSchedulerNode __init__"),
    ("local buffer", "cpu", "codegen.cpp_utils LocalBufferContext localize_nodes"),
    ("parallel loop", "cpu", "codegen.cpp WorkSharing parallel"),
    ("split reduction", "cuda", "ir Reduction create_multilayer_helper"),
    ("online softmax", "cuda", "ir OnlineSoftmaxReduction create"),
    ("mixed-order reduction", "cuda", "scheduler FusedMixOrderReductions __init__"),
    ("scan kernel", "cuda", "codegen.triton TritonKernel scan"),
    ("sort kernel", "cuda", "codegen.triton TritonKernel sort"),
]


@functools.cache
def installed() -> list[tuple[str, str, type, str]]:
    """Those that this version has."""
    found = []
    for name, device, path in DECISIONS:
        module, class_name, method = path.split()
        with contextlib.suppress(ImportError, AttributeError):
            owner = getattr(importlib.import_module(f"torch._inductor.{module}"), class_name)
            inspect.getattr_static(owner, method)
            found.append((f"decision {name}", device, owner, method))
    return found


def noting(method: Any, name: str, reached: set[str]) -> Any:
    if isinstance(method, (classmethod, staticmethod)):
        return type(method)(noting(method.__func__, name, reached))

    def note_and_call(*args: Any, **kwargs: Any) -> Any:
        reached.add(name)
        return method(*args, **kwargs)

    return note_and_call


@contextlib.contextmanager
def watched(reached: set[str]) -> Iterator[None]:
    with contextlib.ExitStack() as patches:
        for name, _, owner, method in installed():
            watcher = noting(inspect.getattr_static(owner, method), name, reached)
            patches.enter_context(mock.patch.object(owner, method, watcher))
        yield
