"""Inductor on a GPU where nothing can be timed, and where forks compile."""

import os
from typing import Any

import torch
from torch._inductor import codecache, compile_fx, config
from torch._inductor.runtime import benchmarking

from ..script_helpers import pin_autotuner


def stop_timing() -> None:
    pin_autotuner(0)
    for name in ("benchmark", "benchmark_gpu"):
        setattr(benchmarking.benchmarker, name, lambda *args, **kwargs: 1.0)
    compile_fx.cudagraphify = without_cuda_graph


def without_cuda_graph(model: Any, *args: Any, **kwargs: Any) -> Any:
    return model


def hash_installation() -> None:
    """For the keys of caches. Each fork would otherwise read hundreds of megabytes."""
    codecache.torch_key()
    codecache.CacheBase.get_system()


def compile_cheaply() -> None:
    """Skips what changes no kernel. For fuzzing; findings are confirmed without this."""
    os.environ.update(TRITON_DISABLE_LINE_INFO="1", TRITON_STORE_BINARY_ONLY="1")
    config.fx_graph_cache = config.benchmark_harness = False
    torch._functorch.config.enable_autograd_cache = False
