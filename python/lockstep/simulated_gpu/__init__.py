"""Makes PyTorch see one GPU, whose generated kernels run on `sim`."""

from __future__ import annotations

import ctypes
import importlib.util
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..environment import EnvironmentFailure

if TYPE_CHECKING:
    from .launches import Simulator

ENVIRONMENT = {
    # Each tensor gets fresh memory, so a read of what was never written shows.
    "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "0",
    # Replacements for eager's kernels, which are not under test.
    "TORCH_DISABLE_NATIVE_JIT": "1",
    # A compile worker would not see the GPU.
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    # Its launcher calls the driver itself.
    "TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0",
}
REMEDY = "install PyPI's CUDA build with `pip install torch`, and give its Python to --python"


def stand_in_for_cuda() -> None:
    """Call it before torch is imported."""
    if "torch" in sys.modules:
        raise EnvironmentFailure("torch was imported at start-up, too early to be given a GPU")
    os.environ.update(ENVIRONMENT)
    load_stand_in()


def install() -> Simulator:
    """Call it once, after `stand_in_for_cuda`. Forks work until a backward pass has run."""
    import torch

    if torch.version.cuda is None or importlib.util.find_spec("triton") is None:
        lacks = "CUDA" if torch.version.cuda is None else "Triton"
        raise EnvironmentFailure(
            f"--device sim needs PyTorch with CUDA and Triton, but no GPU. {sys.executable} has "
            f"PyTorch {torch.__version__} without {lacks}: {REMEDY}"
        )
    from . import aten_kernels, inductor, launches, triton_driver

    torch.cuda.init()
    torch.cuda._is_in_bad_fork = bool  # This GPU does survive a fork.
    simulator = launches.Simulator(os.environ["LOCKSTEP_BINARY"])
    aten_kernels.replace_with_cpu_kernels()
    triton_driver.launch_on(simulator)
    inductor.stop_timing()
    return simulator


def load_stand_in() -> None:
    """The binary embeds the library as text."""
    with open(os.memfd_create("libcuda.so.1"), "wb") as file:
        file.write(bytes.fromhex(Path(__file__).with_name("libcuda.hex").read_text()))
        file.flush()
        # The loader knows a library by its path, so this descriptor stays taken.
        ctypes.CDLL(f"/proc/self/fd/{os.dup(file.fileno())}", ctypes.RTLD_GLOBAL)
