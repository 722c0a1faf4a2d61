"""OpenVINO's CPU plugin, through torch.export."""

from typing import Any

import torch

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


def import_openvino() -> Any:
    import sys

    # Its import sends telemetry unless this package is missing.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def through_numpy(model: Any, infer: Any) -> Any:
    def run(tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        # The converter drops the first input if it is unused.
        arrays = [x.numpy() for x in tensors[len(tensors) - len(model.inputs) :]]
        return [torch.from_numpy(result.copy()) for result in infer(arrays)]

    return run


def in_cpu_plugin(model: Any) -> Any:
    # By default the plugin may compute float32 in bfloat16.
    config = {"EXECUTION_MODE_HINT": "ACCURACY", "INFERENCE_NUM_THREADS": 1}
    compiled = import_openvino().Core().compile_model(model, "CPU", config)
    return through_numpy(model, lambda arrays: compiled(arrays).to_tuple())


def in_two_evaluators(model: Any) -> Any:
    openvino = import_openvino()

    def evaluate(arrays: list[Any]) -> list[Any]:
        results = [openvino.Tensor(output.get_element_type(), [0]) for output in model.outputs]
        model.evaluate(results, [openvino.Tensor(array) for array in arrays])
        return [result.data for result in results]

    return if_both_agree(lambda: in_cpu_plugin(model), lambda: through_numpy(model, evaluate))


def stage(name: str, run: str, *helpers: Any) -> Stage:
    build = [
        NON_STRICT,
        *CHECK_GUARDS,
        "model = import_openvino().convert_model(program)",
        f"compiled = called_like(program, {run})",
    ]
    helpers = (import_openvino, through_numpy, in_cpu_plugin, *helpers, called_like)
    return export_stage(name, build, USES, helpers=helpers)


STAGES = [
    stage("converter", "in_two_evaluators(model)", if_both_agree, in_two_evaluators),
    stage("cpu_plugin", "in_cpu_plugin(model)"),
]
OWN_LIMITS = [
    "bfloat16",  # Its Python API passes tensors through NumPy, which has none.
    "float64",  # The CPU plugin computes it in float32; see "CPU Device" in its manual.
    "beyond_int32",  # It computes int64 in 32 bits; see the same page.
    "scalar_input",  # The converter gives these no rank, which the CPU plugin refuses.
    "none_input",
    "scan",  # Not in the converter's table of ops.
]
REFUSALS = [
    NO_SECOND_OPINION,
    Refusal(
        r"No conversion rule found for operations: <?(?:[\w-]+ )*([\w.]+)",
        r"OpenVINO has no conversion rule for \1",
        "src/frontends/pytorch/src/op_table.cpp of OpenVINO",
    ),
    Refusal(
        r"(?s)Unsupported operation of type: (\w+).*Doesn't support dynamic weights",
        r"the CPU plugin's \1 takes no weights of dynamic shape",
        "src/plugins/intel_cpu/src/nodes/conv.cpp of OpenVINO",
    ),
    Refusal(
        r"ComplexTypeMark with a message:\s+This is OpenVINO internal type",
        "OpenVINO has no complex results",
        "the converter's error, which calls its complex type internal",
    ),
    Refusal(
        "Mutation inside vmap is not supported",
        "the converter takes no write under vmap",
        "openvino/frontend/pytorch: lower_vmap_regions",
    ),
]


def adapter(setup: Setup) -> Adapter:
    if setup.device != "cpu":
        raise BadTarget(f"openvino runs on the device cpu, not {setup.device!r}")
    import_openvino()
    return Adapter(
        [*UPSTREAM, *STAGES],
        UPSTREAM[-1],
        family="openvino",
        upstream_stages=len(UPSTREAM),
        modules=[*EXPORT_MODULES, "openvino.frontend.pytorch.fx_decoder"],
        unsupported=[*UNSUPPORTED, *OWN_LIMITS],
        refusals=REFUSALS,
        cleanups={
            "(True|False)(?= is not in the graph)": "1",
            r"(?s)Check 'false' failed at .*?Model wasn't fully converted\.": "",
        },
    )
