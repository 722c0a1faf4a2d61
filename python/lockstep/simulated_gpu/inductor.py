"""Inductor on a GPU where nothing can be timed."""

from typing import Any

from torch._inductor import compile_fx
from torch._inductor.runtime import benchmarking

from ..script_helpers import pin_autotuner


def stop_timing() -> None:
    pin_autotuner(0)
    for name in ("benchmark", "benchmark_gpu"):
        setattr(benchmarking.benchmarker, name, lambda *args, **kwargs: 1.0)
    compile_fx.cudagraphify = without_cuda_graph


def without_cuda_graph(model: Any, *args: Any, **kwargs: Any) -> Any:
    return model
