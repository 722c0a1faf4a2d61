"""Triton's driver for `sim`. Its compiler stays as it is, up to the PTX."""

from __future__ import annotations

import functools
import re
import struct
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from triton.backends.nvidia import compiler, driver

from .errors import Unsupported
from .launches import Kernel, Simulator

NULL = bytes(8)
# Kernels end with a pointer for each of these that their version of Triton has.
SCRATCH_SIZES = ("global_scratch_size", "profile_scratch_size")
FLOAT_DTYPES = {
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp32": torch.float32,
    "f32": torch.float32,
    "fp64": torch.float64,
}


def launch_on(simulator: Simulator) -> None:
    driver.CudaUtils = Utilities
    driver.CudaLauncher = functools.partial(Launcher, simulator)
    driver.CudaDriver.get_benchmarker = lambda _: same_time
    compiler.CUDABackend.make_cubin = lambda _, ptx, *rest: ptx.encode()
    # The caches of real runs must not be given PTX for machine code.
    real_hash = compiler.CUDABackend.hash
    compiler.CUDABackend.hash = lambda backend: real_hash(backend) + "-sim"


def same_time(*_: Any, quantiles: Any = None, **__: Any) -> Any:
    return [1.0] * len(quantiles) if quantiles else 1.0


class Utilities:
    def load_binary(self, name: str, ptx: bytes, *_: Any) -> tuple[Any, ...]:
        """The module, the function, registers, spills, and the most threads in a block."""
        return name, ptx.decode(), 32, 0, 1024

    def unload_module(self, module: str) -> None:
        pass

    def get_device_properties(self, device: int) -> dict[str, int]:
        properties = torch.cuda.get_device_properties(device)
        return {
            "max_shared_mem": properties.shared_memory_per_block_optin,
            "max_num_regs": properties.regs_per_multiprocessor,
            "multiprocessor_count": properties.multi_processor_count,
            "warpSize": properties.warp_size,
            "sm_clock_rate": 2_000_000,
            "mem_clock_rate": 2_000_000,
            "mem_bus_width": 5120,
        }


class Launcher:
    def __init__(self, simulator: Simulator, source: Any, metadata: Any) -> None:
        self.simulator = simulator
        self.source = source
        self.metadata = metadata

    def __call__(self, x: int, y: int, z: int, stream: int, ptx: str, *rest: Any) -> None:
        metadata = self.metadata
        if getattr(metadata, "launch_cooperative_grid", False) or metadata.num_ctas != 1:
            raise Unsupported("sim does not launch cooperative grids or clusters")
        if x * y * z == 0:
            return
        # Two kinds of metadata and two hooks come first.
        values = list(parameters(self.source.signature.values(), rest[4:]))
        for name in SCRATCH_SIZES:
            if hasattr(metadata, name):
                size = getattr(metadata, name) * x * y * z
                values.append(torch.empty(size, dtype=torch.uint8, device="cuda") if size else NULL)
        function = self.source.fn
        kernel = Kernel(
            name=metadata.name,
            source=function.src,
            ptx=ptx,
            configuration=self.configuration(),
            threads=metadata.num_warps * 32,
            shared_bytes=metadata.shared,
        )
        self.simulator.launch(kernel, (x, y, z), values)

    def configuration(self) -> str:
        names = self.source.fn.arg_names
        settings = {names[path[0]]: value for path, value in self.source.constants.items()}
        settings.update(re.findall(r"(BLOCK_\w+) ?: tl.constexpr = (\d+)", self.source.fn.src))
        settings.update(num_warps=self.metadata.num_warps, num_stages=self.metadata.num_stages)
        return ", ".join(f"{name}={value}" for name, value in settings.items())


def parameters(types: Iterable[Any], arguments: Iterable[Any]) -> Iterator[Any]:
    """Tensors for pointers, and bytes for numbers."""
    for kind, argument in zip(types, arguments):
        if isinstance(kind, tuple):
            yield from parameters(kind, argument)
        elif kind == "constexpr":
            continue
        elif kind.startswith("*"):
            yield pointee(argument)
        elif kind in FLOAT_DTYPES:
            number = torch.tensor([float(argument)], dtype=FLOAT_DTYPES[kind], device="cpu")
            yield bytes(number.view(torch.uint8).tolist())
        elif kind[0] in "iu":
            yield struct.pack("<Q", int(argument) % 2**64)[: max(1, int(kind[1:]) // 8)]
        else:
            raise Unsupported(f"sim does not launch kernels that take a {kind}")


def pointee(argument: Any) -> Any:
    if argument is None:
        return NULL
    if not isinstance(argument, torch.Tensor):
        raise Unsupported(f"sim does not launch kernels that take a {type(argument).__name__}")
    if not argument.is_cuda and argument.numel() != 0:
        raise ValueError("Pointer argument cannot be accessed from Triton (cpu tensor?)")
    return argument
