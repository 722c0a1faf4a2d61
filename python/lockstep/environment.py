"""What is wrong with the machine or the shell, and so is never the compiler's bug."""

import errno
import os
import re
import sys

# Read by Dynamo, which then runs eagerly without a word.
OFF_SWITCHES = ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE")
# With any value, these put something else in place of the compiler that was asked for.
OVERRIDES = (
    "TORCH_COMPILE_OVERRIDE_BACKENDS",
    "TORCH_COMPILE_OVERRIDE_INDUCTOR_CONFIGS",
    "TORCH_COMPILE_OVERRIDE_DYNAMO_CONFIGS",
)

# A pattern in an error's type and text, and what it says of the machine.
MACHINE_PROBLEMS = {
    os.strerror(errno.ENOSPC): "the disk is full",
    "InvalidCxxCompiler": "there is no C++ compiler; install g++, or set CXX",
    "Failed to find C compiler": "there is no C compiler for Triton; install gcc, or set CC",
    r"Python\.h['\"]?(: No such file| file not found)": (
        "Python.h is missing; install Python's headers, such as Debian's python3-dev"
    ),
    "TritonMissing|Cannot find a working triton": "Triton is missing; pip install triton",
    "GPUTooOldForTriton": "the GPU is too old for Triton",
    "The NVIDIA driver on your system is too old": "the NVIDIA driver is too old for this PyTorch",
    "Killed signal terminated program|virtual memory exhausted|cc1plus: out of memory": (
        "the C++ compiler is out of memory"
    ),
    rf"\[Errno {errno.ENOMEM}\]|^MemoryError|failed to map segment": "the machine is out of memory",
    # A request for terabytes comes of a wrong size, which is a bug.
    r"out of memory(?!\. Tried to allocate (more than|\d{4,}[.\d]* GiB))": (
        "the device is out of memory"
    ),
    r"can't allocate memory: you tried to allocate \d{1,11} bytes": "the machine is out of memory",
}


class EnvironmentFailure(Exception):
    """The machine or the installation is at fault, not the compiler."""


def switched_off() -> "str | None":
    """Names the variable that keeps torch.compile from running the compiler it is asked for."""
    for name in OFF_SWITCHES:
        if os.environ.get(name) == "1":
            return f"{name}=1 switches Dynamo off, so nothing would be compiled; unset it"
    for name in OVERRIDES:
        if os.environ.get(name):
            return f"{name} replaces the compiler or its settings unseen; unset it"
    return None


def machine_problem(error: BaseException) -> "str | None":
    """What the machine lacks, if that is why `error` was raised."""
    text = f"{type(error).__name__}: {error}"
    for pattern, problem in MACHINE_PROBLEMS.items():
        if re.search(pattern, text):
            return f"{problem} ({sys.executable}: {' '.join(text.split())[:200]})"
    return None
