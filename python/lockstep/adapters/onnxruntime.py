"""ONNX Runtime on the CPU, through torch.onnx.export."""

import functools
import os
from typing import Any

import torch

from ..environment import EnvironmentFailure
from .adapter import Adapter, BadTarget, Refusal, Setup, Stage
from .inference_runtime import (
    NO_SECOND_OPINION,
    UNSUPPORTED,
    UPSTREAM,
    USES,
    called_like,
    if_both_agree,
)
from .torch_export import CHECK_GUARDS, EXPORT_MODULES, NON_STRICT, export_stage


def in_onnxruntime(exported: Any, optimize: bool) -> Any:
    import os

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    exported.initialize_inference_session(
        lambda model: onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    )
    return lambda tensors: exported(*tensors)


def in_two_evaluators(exported: Any) -> Any:
    import onnx

    onnx.checker.check_model(exported.model_proto, full_check=True)
    return if_both_agree(
        lambda: in_onnxruntime(exported, optimize=False),
        lambda: lambda tensors: exported.call_reference(*tensors),
    )


def export_line(optimize: bool) -> str:
    return f"exported = torch.onnx.export(program, dynamo=True, optimize={optimize}, verbose=False)"


def stage(name: str, optimize_model: bool, run: str, *helpers: Any) -> Stage:
    build = [NON_STRICT, *CHECK_GUARDS, export_line(optimize_model)]
    build.append(f"compiled = called_like(program, {run})")
    return export_stage(name, build, USES, helpers=[in_onnxruntime, *helpers, called_like])


STAGES = [
    stage("onnx_exporter", False, "in_two_evaluators(exported)", if_both_agree, in_two_evaluators),
    stage("runtime", False, "in_onnxruntime(exported, optimize=False)"),
    stage("onnx_optimizer", True, "in_onnxruntime(exported, optimize=False)"),
    stage("runtime_optimizer", True, "in_onnxruntime(exported, optimize=True)"),
]
REFUSALS = [
    NO_SECOND_OPINION,
    Refusal(
        r"No ONNX function found for <\w+\(op='([\w.]+)'",
        r"the exporter has no ONNX function for \1",
        "torch/onnx/_internal/exporter/_core.py: DispatchError",
    ),
    Refusal(
        r"No ONNX function found for <?(?:[\w-]+ )*([\w.]+)",
        r"the exporter has no ONNX function for \1",
        "torch/onnx/_internal/exporter/_core.py: DispatchError",
    ),
    Refusal(
        r"NOT_IMPLEMENTED : Could not find an implementation for (\w+)",
        r"ONNX Runtime has no \1 kernel for the dtype",
        "onnxruntime/docs/OperatorKernels.md",
    ),
    Refusal(
        r"CPU execution provider: (\w+) data type is not supported with (\w+)",
        r"ONNX Runtime has no \2 kernel for the dtype",
        "onnxruntime/core/providers/cpu/tensor/scatter.cc",
    ),
    Refusal(
        r"Type 'tensor\((u?int8|bool)\)' of input parameter .* of operator \((\w+)\)",
        r"ONNX's \2 takes no \1",
        "onnx/docs/Operators.md: Type Constraints",
    ),
    Refusal(
        "only 4D query, key, and value are supported",
        "the exporter takes attention only in four dimensions",
        "onnxscript/function_libs/torch_lib/ops/nn.py",
    ),
]


def keep_function_registry() -> None:
    """Each export would build the same registry anew, which is most of its time."""
    from torch.onnx._internal.exporter._registration import ONNXRegistry

    cached = functools.cache(ONNXRegistry.from_torchlib)
    ONNXRegistry.from_torchlib = staticmethod(cached)
    torch.onnx.export(torch.nn.ReLU(), (torch.ones(1),), dynamo=True, verbose=False)


def adapter(setup: Setup) -> Adapter:
    if setup.device != "cpu":
        raise BadTarget(f"onnxruntime runs on the device cpu, not {setup.device!r}")
    if torch.__version__ < "2.6":
        raise EnvironmentFailure("the ONNX exporter of torch.export needs PyTorch 2.6")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    keep_function_registry()
    return Adapter(
        [*UPSTREAM, *STAGES],
        UPSTREAM[-1],
        family="onnxruntime",
        upstream_stages=len(UPSTREAM),
        modules=[*EXPORT_MODULES, "onnx.reference.ops", "onnxruntime"],
        # The CPU provider has next to no bfloat16 kernels: onnxruntime/docs/OperatorKernels.md.
        unsupported=[*UNSUPPORTED, "bfloat16"],
        refusals=REFUSALS,
        reports_root_cause=True,
        cleanups={r"'?\b(node_\w+|val_\d+)'?": "NAME"},
    )
