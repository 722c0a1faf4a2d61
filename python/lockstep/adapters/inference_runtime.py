"""What the adapters of runtimes for exported programs share."""

from typing import Any

import torch

from .adapter import Refusal
from .torch_compile import EAGER
from .torch_export import NON_STRICT, export_stages

UPSTREAM = [EAGER, *export_stages(NON_STRICT)]
USES = ["export", "frozen_state"]
# A model for inference is a pure function of dense tensors, with its weights built in and no
# derivatives.
UNSUPPORTED = [
    "writes_input",
    "overlapping_inputs",
    "as_strided",  # It reads a storage, and the model is given only a tensor's elements.
    "nested",
    "grad",
    "jvp",
    "jacfwd",
    "foreach",  # Neither converter has a rule for any of these ops.
    "library_op",
    "state_changes",
    "stride_changes",
    "offset_changes",
    "dtype_changes",
]
NO_SECOND_OPINION = Refusal(
    "^NoSecondOpinion", "the model's two evaluators do not agree", "if_both_agree"
)


def called_like(program: Any, run: Any) -> Any:
    """`run` maps a list of tensors to a list of tensors, with no place for constants."""

    def is_constant(spec: Any) -> bool:
        return type(spec.arg).__name__ == "ConstantArgument"

    signature = program.graph_signature
    inputs = [spec for spec in signature.input_specs if spec.kind.name == "USER_INPUT"]
    outputs = [spec for spec in signature.output_specs if spec.kind.name == "USER_OUTPUT"]
    examples = {node.name: node.meta.get("val") for node in program.graph.nodes}

    def restored(spec: Any, results: list[torch.Tensor]) -> Any:
        if is_constant(spec):
            return spec.arg.value
        result, example = results.pop(0), examples[spec.arg.name]
        if not torch.is_tensor(example):
            return result.item()
        return torch.view_as_complex(result) if example.is_complex() else result

    def call(*args: Any) -> Any:
        leaves = zip(torch.utils._pytree.tree_leaves(args), inputs)
        tensors = [torch.as_tensor(x).detach() for x, spec in leaves if not is_constant(spec)]
        results = list(run([x.contiguous() for x in tensors]))
        values = [restored(spec, results) for spec in outputs]
        return torch.utils._pytree.tree_unflatten(values, program.call_spec.out_spec)

    return call


def if_both_agree(make_first: Any, make_second: Any) -> Any:
    """Two evaluators that give one result show what the converted model means."""

    class NoSecondOpinion(Exception):
        pass

    def run(tensors: list[torch.Tensor]) -> Any:
        try:
            first, second = make_first()(tensors), make_second()(tensors)
            torch.testing.assert_close(first, second, rtol=0.02, atol=1e-3, equal_nan=True)
        except Exception:
            raise NoSecondOpinion from None
        return first

    return run
