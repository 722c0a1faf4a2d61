"""Runs a command, and measures what it and all its descendants use."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.1


class CannotMeasure(Exception):
    """Something that a row needs is missing or has failed."""


@dataclass(frozen=True)
class Usage:
    output: str
    cpu_seconds: float  # Of the process, and of every descendant that was waited for.
    wall_seconds: float
    own_megabytes: float  # The peak of the process alone, as last polled.
    largest_megabytes: float  # The peak of the largest of those processes.

    def find(self, pattern: str) -> str:
        """The first group of the pattern's first match in the output."""
        match = re.search(pattern, self.output, re.MULTILINE)
        if match is None:
            raise CannotMeasure(f"nothing like {pattern!r} in:\n{self.output[-2000:]}")
        return match[1]


def watch_peak(pid: int, peaks: list[float], ended: threading.Event) -> None:
    """The kernel's account of an ended process does not tell its peak from its children's."""
    while not ended.wait(POLL_SECONDS):
        try:
            status = Path(f"/proc/{pid}/status").read_text()
        except OSError:
            return
        peaks += [int(kib) * 1024 / 1e6 for kib in re.findall(r"VmHWM:\s+(\d+)", status)]


def measure(
    *command: object,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
    statuses: Container[int] = (0,),
) -> Usage:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        start = time.monotonic()
        try:
            process = subprocess.Popen(
                words, stdout=log, stderr=log, cwd=folder, env={**os.environ, **(environment or {})}
            )
        except OSError as error:
            raise CannotMeasure(f"cannot run {words[0]}: {error.strerror}") from error
        peaks, ended = [0.0], threading.Event()
        threading.Thread(target=watch_peak, args=(process.pid, peaks, ended), daemon=True).start()
        _, status, used = os.wait4(process.pid, 0)
        wall_seconds = time.monotonic() - start
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in statuses:
        raise CannotMeasure(
            f"{' '.join(words)} exited with status {process.returncode}:\n{output[-2000:]}"
        )
    cpu_seconds = used.ru_utime + used.ru_stime
    return Usage(output, cpu_seconds, wall_seconds, max(peaks), used.ru_maxrss * 1024 / 1e6)
