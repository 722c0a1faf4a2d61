"""torch.export, the older tracers beside it, and AOTInductor."""

from collections.abc import Sequence
from typing import Any

import torch

from .adapter import Adapter, Setup, Stage
from .torch_compile import AOT_AUTOGRAD, EAGER, MODULES


def symbolic_trace(module: torch.nn.Module) -> Any:
    tracer = torch.fx.Tracer()
    tracer.proxy_buffer_attributes = True
    return torch.fx.GraphModule(module, tracer.trace(module))


def export_stage(name: str, build: Sequence[str], uses: Sequence[str], **more: Any) -> Stage:
    return Stage(
        name, build, uses, needs_module=True, forward_only=True, copies_results=True, **more
    )


STRICT = "program = torch.export.export(f, next(calls())$SHAPES, strict=True)"
NON_STRICT = "program = torch.export.export(f, next(calls())$SHAPES, strict=False)"
AS_IT_IS = "compiled = program.module()"
DECOMPOSED = "compiled = program.run_decompositions().module()"
CHECK_GUARDS = [
    "for args in calls():",
    "    program.module()(*args)  # Checks the guards, which the compiled model takes on trust.",
]
JIT_TRACE = "torch.jit.trace(f, next(calls()), check_trace=False, strict=False)"
EXPORT_MODULES = [*MODULES, "torch.export._trace"]


def export_stages(export: str) -> list[Stage]:
    return [
        export_stage("export", [export, AS_IT_IS], ["export"]),
        export_stage("decompositions", [export, DECOMPOSED], ["export"]),
    ]


def jit_stages() -> list[Stage]:
    missing = "" if hasattr(torch.jit, "trace") else "this PyTorch has removed torch.jit.trace"
    convert = [f"traced = {JIT_TRACE}", "program = TS2EPConverter(traced, next(calls())).convert()"]
    imports = ["from torch._export.converter import TS2EPConverter"]
    uses = ["jit_trace", "export"]
    return [
        export_stage("jit_trace", [f"compiled = {JIT_TRACE}"], ["jit_trace"], missing=missing),
        *(
            export_stage(name, [*convert, last], uses, imports=imports, missing=missing)
            for name, last in [("export", AS_IT_IS), ("decompositions", DECOMPOSED)]
        ),
    ]


def aoti_stage() -> Stage:
    build = [
        NON_STRICT,
        *CHECK_GUARDS,
        "package = torch._inductor.aoti_compile_and_package(program)",
        "compiled = torch._inductor.aoti_load_package(package)",
    ]
    return export_stage(
        "aoti",
        build,
        ["export", "frozen_state", "aoti"],
        imports=["import torch._inductor"],
        missing="AOTInductor's packages need PyTorch 2.6" if torch.__version__ < "2.6" else "",
    )


def adapter(setup: Setup) -> Adapter:
    strict, non_strict, jit = export_stages(STRICT), export_stages(NON_STRICT), jit_stages()
    traced = ["compiled = symbolic_trace(f)"]
    later_stages = {
        "torch:export": non_strict,
        "torch:export-strict": strict[:-1],
        "torch:export-strict-decall": strict,
        "torch:export-nostrict": non_strict[:-1],
        "torch:export-nostrict-decall": non_strict,
        "torch:export-jit": jit[:-1],
        "torch:export-jit-decall": jit,
        "torch:export-tracing": [
            export_stage("fx_trace", traced, ["fx_trace"], helpers=[symbolic_trace])
        ],
        "torch:aoti": [*non_strict, aoti_stage()],
    }
    return Adapter([EAGER, *later_stages[setup.target]], AOT_AUTOGRAD, modules=EXPORT_MODULES)
