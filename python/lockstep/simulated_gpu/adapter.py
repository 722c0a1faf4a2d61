"""What changes in an adapter on the simulated GPU."""

from dataclasses import replace

from ..adapters.adapter import Adapter, Refusal
from .errors import UNSUPPORTED

CAVEATS = [
    "No GPU was used: Triton's PTX ran on sim, Lockstep's interpreter, as for an H100. ptxas did "
    "not run. Replaying a finding with --device gpu confirms or refutes it.",
    "On sim, CPU kernels stand in for ATen's CUDA kernels and cuBLAS. So only generated kernels "
    "are under test, and the strides of results are not compared.",
]
# A fault names its kernel after the ops in it, which change as a program shrinks.
PLACE_OF_FAULT = r"(?s) \(kernel \w+, .*"


def on_simulated_gpu(adapter: Adapter) -> Adapter:
    refusals = [Refusal(*limit, "docs/simulated-gpu.md") for limit in UNSUPPORTED.items()]
    return replace(
        adapter,
        upstream_stages=1,  # Eager is all stand-ins.
        refusals=[*adapter.refusals, *refusals],
        caveats=[*adapter.caveats, *CAVEATS],
        cleanups={**adapter.cleanups, PLACE_OF_FAULT: ""},
    )
