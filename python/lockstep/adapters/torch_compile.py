"""torch.compile with PyTorch's own backends."""

from dataclasses import replace
from typing import Any

import torch

from ..culprits import inductor, partitioner
from .adapter import Adapter, Setup, Stage


def compiled_autograd(**options: Any) -> Any:
    from torch._dynamo import compiled_autograd as module

    enable = getattr(module, "_enable", None) or module.enable
    return enable(torch.compile(backend="aot_eager", **options))


def on_two_ranks(module: torch.nn.Module) -> Any:
    """Forks. Both ranks go on with the same data, so averaging leaves the gradients as they are."""
    import os
    import tempfile

    import torch._dynamo

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch._dynamo.config.optimize_ddp = "python_reducer"
    torch.set_num_threads(1)
    store = "file://" + os.path.join(tempfile.mkdtemp(), "store")
    rank = int(os.fork() == 0)
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    return torch.nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)


def under_compiled_autograd(model: Any) -> Any:
    """DDP chooses its reducer in forward, by whether compiled autograd is on."""

    def call(*args: Any) -> Any:
        with compiled_autograd():
            return model(*args)

    return call


def compile_stage(name: str, backend: str, **more: Any) -> Stage:
    """`backend` is an expression, or empty for the default."""
    argument = f"backend={backend}, " if backend else ""
    build = [f"compiled = torch.compile(f, {argument}**OPTIONS)"]
    return Stage(name, build, **{"uses": ["compile"], "takes_options": True, **more})


EAGER = Stage("eager", ["compiled = f"], ["eager"])
DYNAMO = compile_stage("dynamo", '"eager"')
AOT_AUTOGRAD = compile_stage("aot_autograd", '"aot_eager"', wiring=[partitioner.wired])
ALL_WIRING = [partitioner.wired, inductor.wired]
DECOMPOSITIONS = compile_stage("decompositions", '"aot_eager_decomp_partition"', wiring=ALL_WIRING)
INDUCTOR = compile_stage("inductor", "", uses=["compile", "inductor"], wiring=ALL_WIRING)
COMPILED_AUTOGRAD = Stage(
    "compiled_autograd",
    ["compiled = f"],
    ["compiled_autograd"],
    helpers=[compiled_autograd],
    backward_context="compiled_autograd(**OPTIONS)",
    takes_options=True,
)
DDP = Stage(
    "ddp",
    [
        'model = torch.compile(on_two_ranks(f), backend="aot_eager")',
        "compiled = under_compiled_autograd(model)",
    ],
    ["compile", "compiled_autograd", "ddp"],
    helpers=[compiled_autograd, on_two_ranks, under_compiled_autograd],
    backward_context="compiled_autograd()",
    needs_module=True,
    forks=True,
)

LATER_STAGES = {
    "torch:eager": [],
    "torch:dynamo": [DYNAMO],
    "torch:aot_eager": [DYNAMO, AOT_AUTOGRAD],
    "torch:inductor": [DYNAMO, AOT_AUTOGRAD, DECOMPOSITIONS, INDUCTOR],
    "torch:compiled_autograd": [COMPILED_AUTOGRAD],
    "torch:ddp": [AOT_AUTOGRAD, DDP],
}
NO_SECOND_RANK = "the second rank is a fork, which a device's driver does not survive"
MODULES = [
    "torch._dynamo.repro.after_dynamo",
    "torch._inductor.compile_fx",
    "torch._inductor.codegen.cpp",
]


def adapter(setup: Setup) -> Adapter:
    if setup.target == "torch:ddp" and setup.device != "cpu":
        stages = [AOT_AUTOGRAD, replace(DDP, missing=NO_SECOND_RANK)]
    else:
        stages = LATER_STAGES[setup.target]
    return Adapter([EAGER, *stages], AOT_AUTOGRAD, modules=MODULES if stages else ())
