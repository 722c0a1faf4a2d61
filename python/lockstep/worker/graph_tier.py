"""Stops Inductor after its passes on the graph, and runs that graph op by op.

This only screens. What goes wrong here is run again through the whole compiler.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from ..culprits.inductor import ops_of, pattern_name


@functools.cache
def is_available() -> bool:
    from torch._inductor import compile_fx

    needed = ("_compile_fx_inner", "_recursive_post_grad_passes", "fake_tensor_prop")
    return all(hasattr(compile_fx, name) for name in needed) and torch.__version__ >= "2.9"


@contextlib.contextmanager
def stopping_at_the_graph(leads: set[str]) -> Iterator[None]:
    """Adds to `leads` what the whole compiler would go on to lower."""
    from torch._inductor import compile_fx, pattern_matcher
    from torch._inductor.virtualized import V

    def optimise(graph_module: Any, example_inputs: Any, **options: Any) -> Any:
        compile_fx.view_to_reshape(graph_module)
        with torch.no_grad():
            fake_mode = compile_fx.fake_tensor_prop(graph_module, example_inputs)
        with V.set_fake_mode(fake_mode):
            compile_fx._recursive_post_grad_passes(
                graph_module, is_inference=options.get("is_inference", False)
            )
        leads.update(f"in the graph: {op}" for op in ops_of(graph_module.graph).values())

        def run(arguments: list[Any]) -> Any:
            with torch.no_grad():
                return graph_module(*arguments)

        vars(run)["_boxed_call"] = True
        return run

    def note_only(entry: Any, *_: Any) -> None:
        """Its replacement works on Inductor's own values, not on tensors."""
        leads.add(f"in the graph: {pattern_name(entry)}")

    with contextlib.ExitStack() as patches:
        patches.enter_context(mock.patch.object(compile_fx, "_compile_fx_inner", optimise))
        patches.enter_context(
            mock.patch.object(pattern_matcher.LoweringPatternEntry, "apply", note_only)
        )
        patches.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
        yield
