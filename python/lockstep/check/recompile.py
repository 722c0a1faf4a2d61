"""Compiles a site's function again, for an experiment that the script must not notice."""

from __future__ import annotations

import contextlib
import copy
import importlib
import inspect
import os
from collections.abc import Iterator
from typing import Any

import torch

from . import backends, errors, user_code
from .call import Function, Site, Trial
from .distributed import without_replicas
from .noise import DtypeWatch
from .observation import Observation
from .snapshot import Snapshot
from .tensor_copies import Vault

_LIMITS = ("cache_size_limit", "accumulated_cache_size_limit")
_PASSES = (
    "pre_grad_custom_pass", "joint_custom_pre_pass", "joint_custom_post_pass",
    "post_grad_custom_pre_pass", "post_grad_custom_post_pass",
)  # fmt: skip


def real_compile() -> Function:
    compile_: Function = inspect.unwrap(torch.compile, stop=lambda f: not hasattr(f, "is_lockstep"))
    return compile_


def named_backend(name: str) -> Function:
    backend: Function = importlib.import_module("torch._dynamo").lookup_backend(name)
    return backend


def _switch_autocast_off(graph_module: Any) -> None:
    for module in graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in module.graph.nodes:
                if getattr(node.target, "__name__", "") == "_enter_autocast":
                    node.args = (*node.args[:2], False, *node.args[3:])
            module.recompile()


def _disown_probes(graph_module: Any) -> None:
    """A backend may pick ops by their module, to which these do not belong."""
    for node in graph_module.graph.nodes:
        lines = user_code.lines_in(node.meta.get("stack_trace") or "")
        if lines and os.path.dirname(lines[-1][0]) == os.path.dirname(__file__):
            node.meta["nn_module_stack"] = {}


def compile_again(trial: Trial, backend: Function, **options: Any) -> Function:
    """Dynamo tells graphs apart by their backend, so the script never meets these."""
    site = trial.call.site

    def own_backend(graph_module: Any, example_inputs: Any) -> Any:
        if trial.probes:
            _disown_probes(graph_module)
        if not trial.widening:
            return backend(graph_module, example_inputs)
        _switch_autocast_off(graph_module)
        graph = backend(graph_module, example_inputs)
        if backends.is_pytorchs((site.options or {}).get("backend")):
            return graph

        def watched(*inputs: Any) -> Any:
            with DtypeWatch(site.dtypes_used.setdefault(trial.widening[torch.float16], set())):
                return graph(*inputs)

        return watched

    dynamo = importlib.import_module("torch._dynamo")
    for limit in _LIMITS:  # They must not use up the script's recompiles either.
        setattr(dynamo.config, limit, getattr(dynamo.config, limit) + 1)
    options.setdefault("dynamic", (site.options or {}).get("dynamic"))
    compiled: Function = real_compile()(
        without_replicas(site.original), backend=own_backend, **options
    )
    return compiled


def variant_of(trial: Trial) -> Function:
    """With the site's own backend. It is kept, for the later calls."""
    variants = trial.call.site.variants
    key = (tuple(trial.widening.values()), trial.has_dropout, trial.probes is None)
    if key not in variants:
        variants[key] = compile_again(trial, trial.call.backend)
    return variants[key]


@contextlib.contextmanager
def _unnoticed(site: Site) -> Iterator[None]:
    """A script may count what its backend and its passes are given, or what Dynamo does."""
    dynamo = importlib.import_module("torch._dynamo")
    inductor = importlib.import_module("torch._inductor.config")
    backend = (site.options or {}).get("backend")
    roots = [site.options, named_backend(backend) if isinstance(backend, str) else None]
    roots += [getattr(inductor, name, None) for name in _PASSES]
    counters = copy.deepcopy(dynamo.utils.counters)
    with contextlib.ExitStack() as stack:
        stack.callback(dynamo.utils.counters.update, counters)
        stack.callback(dynamo.utils.counters.clear)
        stack.enter_context(Snapshot(roots, Vault()).rewound({}))
        stack.enter_context(dynamo.config.patch(error_on_recompile=False, suppress_errors=False))
        yield


def inductor_problem() -> str:
    """What Inductor raises on the simplest function, without the script's passes."""
    config = importlib.import_module("torch._inductor.config")
    compile_fx = named_backend("inductor")
    try:
        with config.patch({name: None for name in _PASSES if hasattr(config, name)}):
            compiled = real_compile()(lambda x: x + 1, backend=lambda *a: compile_fx(*a))
            compiled(torch.ones(3, device="cpu"))
    except Exception as error:
        return f"Inductor cannot compile even `x + 1` here: {errors.summary(error)}"
    return ""


def run_compiled(trial: Trial, compiled: Function) -> Observation | None:
    """None if no compiled graph ran."""
    gate = trial.call.gate
    gate.forget_graphs()
    with _unnoticed(trial.call.site):
        observation = trial.run(compiled, is_compiled=True)
    return observation if gate.graphs or observation.error else None
