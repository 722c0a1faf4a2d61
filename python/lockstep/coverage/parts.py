"""The patterns, lowerings, decompositions and decisions of the installed Inductor."""

import contextlib
import fnmatch
import gc
import importlib
import inspect
from pathlib import Path
from typing import Any

import torch

from ..culprits.inductor import has_own_lowering, pattern_name
from ..culprits.switchboard import op_name
from . import decisions


def load_patterns(device: str) -> None:
    for name in ("pre_grad", "joint_graph", "post_grad", "freezing_patterns"):
        initialise = importlib.import_module(f"torch._inductor.fx_passes.{name}").lazy_init
        try:
            initialise(torch.device(device))
        except TypeError:  # Older versions take none.
            initialise()


def patterns() -> set[str]:
    from torch._inductor.pattern_matcher import PatternMatcherPass

    gc.unfreeze()
    passes = [each for each in gc.get_objects() if type(each) is PatternMatcherPass]
    return {
        pattern_name(entry)
        for each in passes
        for entries in each.patterns.values()
        for entry in entries
    }


def why_never_met(op: Any) -> str:
    if not isinstance(op, torch._ops.OpOverload):
        return ""
    if not torch._C._dispatch_has_kernel(op.name()):
        return "only TorchScript has it"
    if torch.Tag.nondeterministic_seeded in op.tags:
        return "it draws random numbers"
    if op.namespace == "aten" and op.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    ):
        return "ATen turns it into other ops first"
    return "functionalisation removes it first" if op._schema.is_mutable else ""


def may_decline(decomposition: Any) -> bool:
    code = getattr(inspect.unwrap(decomposition), "__code__", None)
    return code is not None and "NotImplemented" in code.co_names


def is_twin(op: Any, decomposed: Any) -> bool:
    """A pointwise primitive is lowered by the same function as its ATen op, which is met first."""
    from torch._inductor.lowering import lowerings

    twin = getattr(torch.ops.aten, op.overloadpacket.__name__, None)
    if op.namespace != "prims" or twin is None:
        return False
    code = inspect.unwrap(lowerings[op])
    return any(
        inspect.unwrap(lowerings[each]) is code
        for each in (getattr(twin, name) for name in twin.overloads())
        if each in lowerings and each not in decomposed
    )


def lowerings_and_decompositions() -> dict[str, str]:
    """An op is within reach if one of its overloads is. Else its first gives the reason."""
    from torch._inductor import compile_fx, lowering

    decomposed = compile_fx.select_decomp_table()
    reasons: dict[str, list[str]] = {}
    for op in filter(has_own_lowering, lowering.lowerings):
        is_decomposed = op in decomposed and not may_decline(decomposed[op])
        reason = why_never_met(op) or "it is decomposed first" * is_decomposed
        reason = reason or "its ATen twin has the same lowering" * is_twin(op, decomposed)
        reasons.setdefault(f"lowering {op_name(op)}", []).append(reason)
    for op in decomposed:
        reasons.setdefault(f"decomposition {op_name(op)}", []).append(why_never_met(op))
    return {name: each[0] if all(each) else "" for name, each in reasons.items()}


def listed_reasons(device: str) -> list[tuple[str, str]]:
    """Each pattern of names in left_out.txt, with its reason."""
    rows = []
    for paragraph in Path(__file__).with_name("left_out.txt").read_text().split("\n\n")[1:]:
        heading, *lines = paragraph.splitlines()
        devices, reason = heading.split(": ", 1)
        for sort, *names in map(str.split, lines if devices in ("any", device) else []):
            rows += [(f"{sort} {name}", reason) for name in names]
    return rows


def parts_on(device: str) -> dict[str, str]:
    """Each with the reason why no program can reach it on this type of device, or ""."""
    parts: dict[str, str] = {}
    with contextlib.suppress(ImportError, AttributeError):  # Older versions report fewer.
        for name, only, _, _ in decisions.installed():
            parts[name] = "" if only in ("", device) else f"only {only} has it"
        parts.update(lowerings_and_decompositions())
        load_patterns(device)
        parts.update(dict.fromkeys(patterns(), ""))
    for names, reason in listed_reasons(device):
        for name in fnmatch.filter(parts, names):
            parts[name] = parts[name] or reason
    return parts
