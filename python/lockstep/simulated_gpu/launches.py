"""Sends launches to the lockstep binary, as compiled/simulated_gpu/launch_server.h describes.

Memory goes there and back with each launch. That costs little beside running the kernel, and
leaves a fork with a GPU of its own.
"""

from __future__ import annotations

import ctypes
import json
import os
import subprocess
import threading
from dataclasses import dataclass
from typing import IO, Any, cast

from ..environment import EnvironmentFailure
from .errors import KernelFault, Unsupported


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str  # In Triton's language.
    ptx: str
    configuration: str
    threads: int
    shared_bytes: int


class Simulator:
    def __init__(self, binary: str) -> None:
        self.binary = binary
        self.servers: dict[int, subprocess.Popen[bytes]] = {}  # By the process that uses each.
        self.lock = threading.Lock()
        # Since `forget`, in order:
        self.kernels: dict[Kernel, None] = {}
        self.warnings: dict[str, None] = {}

    def forget(self) -> None:
        self.kernels.clear()
        self.warnings.clear()

    def account(self, form: str = "") -> str:
        """The kernels as "triton" or "ptx". Else a line that warns, if need be, and their list."""
        if form:
            mark = "//" if form == "ptx" else "#"
            return "\n".join(
                f"{mark} {k.name} on sim: {k.configuration}\n{k.ptx if form == 'ptx' else k.source}"
                for k in self.kernels
            )
        launches = [f"{k.name} ran on sim with {k.configuration}" for k in self.kernels]
        return "\n".join([next(iter(self.warnings), ""), *launches])

    def launch(self, kernel: Kernel, grid: tuple[int, int, int], values: list[Any]) -> None:
        """Each of `values` is a tensor, or the bytes of a parameter."""
        self.kernels[kernel] = None
        buffers: dict[int, Any] = {}  # By address. A kernel may use all of a tensor's storage.
        arguments = []
        for value in values:
            if isinstance(value, bytes):
                arguments.append({"bytes": len(value), "bits": int.from_bytes(value, "little")})
                continue
            storage = value.untyped_storage()
            start = storage.data_ptr()
            buffers[start] = (ctypes.c_char * storage.nbytes()).from_address(start)
            offset = value.storage_offset() * value.element_size()
            arguments.append({"bytes": 8, "bits": offset, "buffer": list(buffers).index(start)})
        parts = [kernel.ptx.encode(), *buffers.values()]
        header = {
            "kernel": kernel.name,
            "grid": grid,
            "threads": kernel.threads,
            "shared": kernel.shared_bytes,
            "arguments": arguments,
            "sizes": [len(part) for part in parts],
        }
        with self.lock:
            reply = self.exchange(header, parts)
        if "fault" in reply:
            self.warnings = {reply["fault"].partition(" (")[2].removesuffix(")"): None}
            raise KernelFault(reply["fault"])
        if "unsupported" in reply:
            raise Unsupported(reply["unsupported"])
        if reply["note"]:
            self.warnings[reply["note"]] = None

    def exchange(self, header: dict[str, Any], parts: list[Any]) -> dict[str, Any]:
        if os.getpid() not in self.servers:
            self.servers[os.getpid()] = subprocess.Popen(
                [self.binary, "launches"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
        server = self.servers[os.getpid()]
        requests, replies = cast("IO[bytes]", server.stdin), cast("Any", server.stdout)
        try:
            requests.writelines([json.dumps(header).encode() + b"\n", *parts])
            requests.flush()
            reply: dict[str, Any] = json.loads(replies.readline())
        except (BrokenPipeError, ValueError):
            del self.servers[os.getpid()]
            raise EnvironmentFailure(f"sim ended with status {server.wait()}") from None
        for index in reply.get("changed", []):
            replies.readinto(parts[1 + index])
        return reply
