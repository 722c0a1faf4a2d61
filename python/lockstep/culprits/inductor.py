"""Inductor's patterns, passes, decompositions, lowerings and settings, as switches."""

import ast
import contextlib
import inspect
import operator
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

from .switchboard import Rank, Switch, Switchboard, op_name, source_of

CONFIG = "torch._inductor.config."
# What only a setting switches off: its name, the setting, and the code that it governs.
SETTINGS = [
    ("skipped casts", "emulate_precision_casts = True", "lowering.make_pointwise"),
    ("vectorisation", "cpp.simdlen = 1", "codegen.cpp.CppKernelProxy.codegen_functions"),
    ("in-place buffers", "inplace_buffers = False",
     "scheduler.BaseSchedulerNode.decide_inplace_update"),
    ("buffer reuse", "allow_buffer_reuse = False", "codegen.wrapper.AllocateLine.plan"),
    ("layout choice", "layout_optimization = False", "graph.GraphLowering.decide_layout_opt"),
    ("fusion", "max_fusion_size = 1", "scheduler.Scheduler.fuse_nodes"),
]  # fmt: skip


def watch_patterns(board: Switchboard, patches: contextlib.ExitStack) -> None:
    from torch._inductor import pattern_matcher

    def watched(apply: Callable[..., None]) -> Callable[..., None]:
        def apply_unless_off(entry: Any, match: Any, graph: Any, node: Any) -> None:
            name = pattern_name(entry)
            if name in board.off:
                return
            before = list(graph.nodes)
            try:
                apply(entry, match, graph, node)
            except Exception:
                before = []
                raise
            finally:
                if before != list(graph.nodes):
                    source = source_of(function_of(entry))
                    workaround = f"{CONFIG}pattern_matcher = False"
                    board.note(Switch(name, source, Rank.PATTERN, workaround))

        return apply_unless_off

    for kind in pattern_matcher.PatternEntry.__subclasses__():
        patches.enter_context(mock.patch.object(kind, "apply", watched(kind.apply)))


def pattern_name(entry: Any) -> str:
    function = function_of(entry)
    is_anonymous = function.__name__ in ("fn", "<lambda>")
    return f"pattern {function.__qualname__.split('.')[0] if is_anonymous else function.__name__}"


def function_of(entry: Any) -> Any:
    """A traced pattern keeps its function only in the closure of its check."""
    if handler := getattr(entry, "handler", None):
        return inspect.unwrap(getattr(handler, "func", handler))
    check = entry.extra_check
    cells = dict(zip(check.__code__.co_freevars, check.__closure__ or ()))  # noqa: B905
    return cells["search_fn"].cell_contents if "search_fn" in cells else check


def ops_of(graph: torch.fx.Graph) -> dict[torch.fx.Node, str]:
    return {node: op_name(node.target) for node in graph.nodes if node.op == "call_function"}


def watch_passes(board: Switchboard, patches: contextlib.ExitStack) -> None:
    from torch._inductor.pattern_matcher import PatternMatcherPass
    from torch.fx.passes.graph_transform_observer import GraphTransformObserver

    def watched(apply: Callable[..., Any]) -> Callable[..., Any]:
        def apply_unless_off(observer: Any, function: Any) -> Any:
            if isinstance(getattr(function, "__self__", None), PatternMatcherPass):
                return apply(observer, function)
            title = observer.passname
            before = ops_of(observer.gm.graph)
            if any(f"pass {title} on {op}" in board.off for op in before.values()):
                return None
            uses = {node: (node.args, node.kwargs, bool(node.users)) for node in before}
            result = apply(observer, function)
            after = ops_of(observer.gm.graph)
            gone = [
                n for n, op in before.items() if after.get(n) != op or uses[n][2] > bool(n.users)
            ]
            edited = [node for node in before if uses[node][:2] != (node.args, node.kwargs)]
            workaround = f"{CONFIG}disabled_passes = {title.upper()!r}"
            for node in reversed(gone or edited):
                name = f"pass {title} on {before[node]}"
                board.note(Switch(name, source_of(function), Rank.PASS, workaround))
            return result

        return apply_unless_off

    for name in ("apply_graph_pass", "apply_gm_pass"):
        method = getattr(GraphTransformObserver, name)
        patches.enter_context(mock.patch.object(GraphTransformObserver, name, watched(method)))


def watch_decompositions(board: Switchboard, patches: contextlib.ExitStack) -> None:
    from torch._inductor import compile_fx, lowering

    def watched(name: str, decompose: Callable[..., Any]) -> Callable[..., Any]:
        def note_and_decompose(*args: Any, **kwargs: Any) -> Any:
            result = None
            try:
                result = decompose(*args, **kwargs)
                return result
            finally:
                if result is not NotImplemented:
                    board.note(Switch(name, source_of(decompose), Rank.DECOMPOSITION))

        return note_and_decompose

    table, fallbacks = {}, {}
    for op, decompose in compile_fx.select_decomp_table().items():
        name = f"decomposition {op_name(op)}"
        if name not in board.off:
            table[op] = watched(name, decompose)
        elif op not in lowering.lowerings:
            fallbacks[op] = lowering.fallback_handler(op, add_to_fallback_set=False)
    patches.enter_context(mock.patch.object(compile_fx, "select_decomp_table", lambda: table))
    lowering.lowerings.update(fallbacks)
    for op in fallbacks:
        patches.callback(lowering.lowerings.pop, op)


def has_own_lowering(op: Any) -> bool:
    """Inductor's `fallbacks` also has the ops whose lowering calls ATen only now and then."""
    from torch._inductor.lowering import lowerings

    if not isinstance(op, torch._ops.OpOverload) or op not in lowerings:
        return False
    return not getattr(lowerings[op], "__qualname__", "").startswith("fallback_handler")


def watch_lowerings(board: Switchboard, patches: contextlib.ExitStack) -> None:
    from torch._inductor import lowering
    from torch._inductor.graph import GraphLowering

    call_function = GraphLowering.call_function

    def lower_unless_off(graph: Any, target: Any, args: Any, kwargs: Any) -> Any:
        if not board.has_acted("fusion"):
            note_settings(board)
        if has_own_lowering(target):
            name = f"lowering {op_name(target)}"
            if name in board.off:
                return lowering.fallback_handler(target, add_to_fallback_set=False)(*args, **kwargs)
            fuses = torch.Tag.pointwise in target.tags or target.is_view or "prims" in name
            rank = Rank.FUSED_LOWERING if fuses else Rank.LOWERING
            board.note(Switch(name, source_of(lowering.lowerings[target]), rank))
        return call_function(graph, target, args, kwargs)

    patches.enter_context(mock.patch.object(GraphLowering, "call_function", lower_unless_off))


def note_settings(board: Switchboard) -> None:
    for name, setting, code in SETTINGS:
        with contextlib.suppress(AttributeError):  # Not in this version.
            source = source_of(operator.attrgetter(code)(torch._inductor))
            board.note(Switch(name, source, Rank.SETTING, CONFIG + setting))


def apply_settings(board: Switchboard, patches: contextlib.ExitStack) -> None:
    statements = [name[len(CONFIG) :] for name in board.off if name.startswith(CONFIG)]
    statements += [setting for name, setting, _ in SETTINGS if name in board.off]
    # A cached graph would pass no switch.
    for statement in ["fx_graph_cache = False", *statements]:
        key, value = statement.split(" = ")
        with contextlib.suppress(AttributeError, KeyError):  # Then it cures nothing.
            patches.enter_context(torch._inductor.config.patch(key, ast.literal_eval(value)))
    patches.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))


@contextlib.contextmanager
def wired(board: Switchboard) -> Iterator[None]:
    """Inside, Inductor obeys the board and reports to it. Backward compiles at its first call."""
    steps = [watch_patterns, watch_passes, watch_decompositions, watch_lowerings, apply_settings]
    with contextlib.ExitStack() as patches:
        for step in steps:
            with contextlib.suppress(ImportError, AttributeError, KeyError):  # Older versions.
                step(board, patches)
        yield
