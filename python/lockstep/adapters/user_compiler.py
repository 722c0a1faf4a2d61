"""A registered torch.compile backend, or a file that defines `compile(module, example_inputs)`.

Neither says what it is, so a canary finds out: whether it has a backward pass, whether it goes
through AOTAutograd, and what it runs when it has not fallen back.
"""

import os
from dataclasses import replace
from typing import Any

import torch

from ..culprits import graph_ops, inductor
from ..environment import EnvironmentFailure
from ..user_files import load_file
from .adapter import Adapter, BadTarget, CanaryRun, Setup, Stage
from .torch_compile import AOT_AUTOGRAD, DYNAMO, EAGER, MODULES, compile_stage


def as_backend(compile_function: Any) -> Any:
    """Compiles each of Dynamo's graphs when it is called, anew for each kind of arguments."""

    def kind(x: Any) -> Any:
        return (x.shape, x.stride(), x.dtype) if torch.is_tensor(x) else x

    def backend(graph: Any, _: Any) -> Any:
        compiled: dict[Any, Any] = {}

        def call(*args: Any) -> Any:
            key = tuple(map(kind, args))
            if key not in compiled:
                # A compiler may run its examples, and the graph may write to them.
                examples = tuple(x.clone() if torch.is_tensor(x) else x for x in args)
                compiled[key] = compile_function(graph, examples)
            outputs = compiled[key](*args)
            return (outputs,) if torch.is_tensor(outputs) else outputs

        return call

    return backend


# What a backend gets that passes AOTAutograd nothing but its compiler; `aot_eager` differs.
AOT_DEFAULTS = compile_stage(
    "aot_defaults",
    "aot_autograd(fw_compiler=boxed_nop)",
    imports=[
        "from torch._dynamo.backends.common import aot_autograd",
        "from torch._dynamo.backends.debugging import boxed_nop",
    ],
)
STATIC = 'OPTIONS["dynamic"] = False'
STATE_IT = (
    'if it is forward-only, put LOCKSTEP_UNSUPPORTED = ["gradients"] in the file that defines it'
)


def without_gradients(stage: Stage) -> Stage:
    return replace(stage, build=["torch.set_grad_enabled(False)", *stage.build], forward_only=True)


def is_forward_only(run: CanaryRun) -> bool:
    """Any other error in backward may be a broken installation, which must not pass unseen."""
    return (
        not run.in_backward or "NotImplementedError" in run.problem or "no gradient" in run.problem
    )


def adapter(setup: Setup) -> Adapter:
    upstream = [DYNAMO, AOT_AUTOGRAD, AOT_DEFAULTS]
    if setup.target.startswith("py:"):
        family = "py:" + os.path.basename(setup.argument)
        function = f"load_file({os.path.abspath(setup.argument)!a}).compile"
        own = compile_stage("backend", f"as_backend({function})", helpers=[load_file, as_backend])
        # Such a compiler is given examples, so it may take their sizes as fixed.
        own, *upstream = (replace(s, build=[STATIC, *s.build]) for s in [own, *upstream])
    else:
        family = setup.target
        own = compile_stage("backend", ascii(setup.argument))

    caveats = []
    run = None if "gradients" in setup.unsupported else setup.try_canary(own)
    if run and run.problem.startswith("InvalidBackend"):
        raise BadTarget(
            f"no backend is registered as {setup.argument!r}; "
            "name the file or module that registers it with --preload"
        )
    if run and run.problem and not is_forward_only(run):
        raise EnvironmentFailure(f"a small program fails in backward: {run.problem}; {STATE_IT}")
    if run is None or run.problem:
        if run:
            caveats.append(f"A small program with gradients gave: {run.problem}")
        own, *upstream = map(without_gradients, [own, *upstream])
        run = setup.try_canary(own)
    if "aot_autograd" in run.machinery:
        own = replace(own, wiring=[graph_ops.wired, inductor.wired])
    else:
        upstream = upstream[:1]
    return Adapter(
        [EAGER, *upstream, replace(own, usual_machinery=run.machinery)],
        AOT_AUTOGRAD,
        family=family,
        upstream_stages=1 + len(upstream),
        modules=MODULES,
        caveats=caveats,
    )
