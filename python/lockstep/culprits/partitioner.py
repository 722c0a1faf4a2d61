"""AOTAutograd's partitioner, as switches."""

import contextlib
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch

from .switchboard import Rank, Switch, Switchboard, op_name, source_of

RECOMPUTATION = "recomputation"
NO_CSE = "torch._functorch.config.cse = False"


def subject_of(node: torch.fx.Node) -> str:
    """Merging those is one step, whatever the op: their results are then picked from one tuple."""
    has_several = isinstance(node.meta.get("val"), (tuple, list))
    return "ops with several results" if has_several else op_name(node.target)


def writes_an_input(graph: torch.fx.Graph) -> bool:
    """Whether the graph overwrites an input that it also computes from."""
    return any(
        node.target is torch.ops.aten.copy_.default and len(node.all_input_nodes[0].users) > 1
        for node in graph.nodes
    )


@contextlib.contextmanager
def wired(board: Switchboard) -> Iterator[None]:
    from torch._dynamo.backends import debugging
    from torch._functorch import partitioners

    merge, min_cut = partitioners.fx_graph_cse, partitioners.min_cut_rematerialization_partition

    def merge_unless_off(graph: torch.fx.Graph, *args: Any, **kwargs: Any) -> torch.fx.Graph:
        merged = merge(graph, *args, **kwargs)
        kept = {node.name for node in merged.nodes}
        names = [f"pass cse on {subject_of(node)}" for node in graph.nodes if node.name not in kept]
        if any(name in board.off for name in names):
            return graph
        for name in names:
            board.note(Switch(name, source_of(merge), Rank.PASS, NO_CSE))
        return merged

    def partition(joint: torch.fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        switch = Switch(RECOMPUTATION, source_of(min_cut), Rank.SETTING)
        if writes_an_input(joint.graph):
            switch = switch._replace(name=f"{RECOMPUTATION} from a written input", rank=Rank.PASS)
        if switch.name in board.off:
            return partitioners.default_partition(joint, *args, **kwargs)
        board.note(switch)
        return min_cut(joint, *args, **kwargs)

    with contextlib.ExitStack() as patches:
        for owner, real, watched in (
            (partitioners, merge, merge_unless_off),
            (debugging, min_cut, partition),
        ):
            patches.enter_context(mock.patch.object(owner, real.__name__, watched, create=True))
        patches.enter_context(
            torch._functorch.config.patch(
                cse=NO_CSE not in board.off and torch._functorch.config.cse
            )
        )
        with contextlib.suppress(AttributeError, KeyError):  # Older versions have no such cache.
            patches.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
        yield
