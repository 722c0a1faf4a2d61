"""Makes Inductor's CPU kernels cheaper to build, for fuzzing. Findings are confirmed without this.

Most of a g++ run goes to loading the headers and linking, whatever the kernel. So all kernels of a
program, forward and backward, are built by one run, unoptimised and unlinked. Their source is
Inductor's own.
"""

import ctypes
import fcntl
import functools
import hashlib
import os
import shlex
import subprocess
import tempfile
from typing import Any

import torch

from . import toolchain_cache
from .vector_probe import probe_module

PREFIX = "#include <torch/csrc/inductor/cpp_prefix.h>\n"
SCALAR_TYPES = {
    "int64_t": ctypes.c_int64,
    "const int64_t": ctypes.c_int64,
    "float": ctypes.c_float,
    "const float": ctypes.c_float,
}

ENTRY = """
namespace k{index} {{ {source} }}
extern "C" const char* entry{index}({params}) {{
  try {{ k{index}::kernel({args}); }} catch (const std::exception& e) {{ return strdup(e.what()); }}
  return nullptr;
}}
"""


class Kernel:
    """Stands in for a compiled kernel. The first call builds every kernel that is waiting."""

    def __init__(
        self, types: tuple[str, ...], source: str, instructions: str, waiting: list["Kernel"]
    ) -> None:
        self.types = types
        self.source = source.replace(PREFIX, "").replace('extern "C"', "")
        self.instructions = instructions
        self.waiting = waiting
        self.entry: Any = None
        waiting.append(self)

    def definition(self, index: int) -> str:
        return ENTRY.format(
            index=index,
            source=f"\n{self.source}\n",
            params=", ".join(f"{name} a{i}" for i, name in enumerate(self.types)),
            args=", ".join(f"a{i}" for i in range(len(self.types))),
        )

    def bind(self, entry: Any) -> None:
        entry.argtypes = [SCALAR_TYPES.get(name, ctypes.c_void_p) for name in self.types]
        entry.restype = ctypes.c_char_p
        self.entry = entry
        self.waiting.remove(self)

    def __call__(self, *args: Any) -> None:
        if self.entry is None:
            # Kernels that an earlier program never called may need other compiler flags.
            build([kernel for kernel in self.waiting if kernel.instructions == self.instructions])
        error = self.entry(*(arg.data_ptr() if torch.is_tensor(arg) else arg for arg in args))
        if error:
            raise RuntimeError(error.decode())


def pick_vec_isa() -> Any:
    return probe_module().pick_vec_isa()


def compiler_command() -> list[str]:
    """Inductor's own, without files, libraries, optimisation, debugging data and warnings."""
    from torch._inductor.cpp_builder import CppBuilder, CppTorchDeviceOptions

    options = CppTorchDeviceOptions(vec_isa=pick_vec_isa(), include_pytorch=True, device_type="cpu")
    compiler, *words = shlex.split(CppBuilder("out", "in", options).get_command_line())
    kept = ("-D", "-I", "-f", "-m", "-std", "-pedantic")
    flags = [
        word
        for before, word in zip([compiler, *words], words)  # noqa: B905
        if word.startswith(kept) or before == "-D"
    ]
    return [compiler, *flags, "-O0", "-w", "-pipe"]


def precompiled_header(command: list[str]) -> str:
    name = hashlib.sha256(" ".join(command).encode()).hexdigest()[:16]
    header = str(toolchain_cache.folder() / f"screen_{name}.h")
    with open(header + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Other workers want the same one.
        if not os.path.exists(header + ".gch"):
            with open(header, "w") as file:
                file.write(PREFIX + "#include <cstring>\n")
            partial = header + ".new"
            subprocess.run([*command, "-x", "c++-header", header, "-o", partial], check=True)
            os.rename(partial, header + ".gch")
    return header


def build(kernels: list[Kernel]) -> None:
    command = compiler_command()
    source = "".join(kernel.definition(index) for index, kernel in enumerate(kernels))
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "kernels.so")
        command += ["-include", precompiled_header(command), "-shared", "-nodefaultlibs"]
        command += ["-x", "c++", "-", "-o", path, "-lgcc"]
        subprocess.run(command, input=source.encode(), check=True)
        library = ctypes.CDLL(path)
    for index, kernel in enumerate(kernels):
        kernel.bind(getattr(library, f"entry{index}"))


def compile_cheaply() -> None:
    """Does nothing in versions whose Inductor is built otherwise."""
    import torch._functorch.config as autograd_config

    if not hasattr(autograd_config, "force_non_lazy_backward_lowering"):
        return
    from torch._inductor.async_compile import AsyncCompile

    # The kernels find their symbols in the libraries that are already loaded.
    with open("/proc/self/maps") as maps:
        for path in {line.split(maxsplit=5)[-1].strip() for line in maps}:
            if os.path.basename(path).startswith("libtorch_cpu."):
                ctypes.CDLL(path, ctypes.RTLD_GLOBAL)

    waiting: list[Kernel] = []
    compile_alone = AsyncCompile.cpp_pybinding

    @functools.cache  # Triage compiles the same kernel many times.
    def kernel_of(types: tuple[str, ...], source: str, instructions: str) -> Kernel:
        return Kernel(types, source, instructions, waiting)

    def compile_later(compiler: Any, types: list[str], source: str) -> Any:
        known = all(name.endswith("*") or name in SCALAR_TYPES for name in types)
        if known and PREFIX in source and source.count("#include") == 1:
            return kernel_of(tuple(types), source, str(pick_vec_isa()))
        return compile_alone(compiler, types, source)

    setattr(AsyncCompile, "cpp_pybinding", compile_later)  # noqa: B010
    autograd_config.force_non_lazy_backward_lowering = True
