"""Runs clang-tidy on the given files, skipping those that passed with the same inputs."""

import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# From 22 on it skips system headers, which halves its time.
TIDY = "clang-tidy-22"
SETTINGS = [Path(".clang-tidy"), Path("CMakeLists.txt")]
COMMANDS = Path("build/tidy")
INCLUDE = re.compile(r'^(?:#include|import) "([^"]+)"', re.MULTILINE)
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lockstep-tidy"


@functools.cache
def includes(path: Path) -> list[Path]:
    """The project files that `path` includes; a generated header stands for its schema."""
    names = (name.replace(".pb.h", ".proto") for name in INCLUDE.findall(path.read_text()))
    return [Path(name) for name in names if Path(name).is_file()]


def fingerprint(unit: Path, version: bytes) -> str:
    seen: set[Path] = set()
    pending = [unit, *SETTINGS]
    while pending:
        path = pending.pop()
        if path not in seen:
            seen.add(path)
            pending += includes(path)
    digest = hashlib.sha256(version)
    for path in sorted(seen):
        digest.update(f"\0{path}\0".encode() + path.read_bytes())
    return digest.hexdigest()


def passes(unit: Path, version: bytes) -> bool:
    marker = PASSED / fingerprint(unit, version)
    if marker.exists():
        return True
    command = [TIDY, "-p", str(COMMANDS), "--quiet", str(unit)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    marker.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    # Only the compiler that wrote a precompiled header can read it.
    commands = re.sub(r" -include(-pch)? \S+", "", Path("build/compile_commands.json").read_text())
    COMMANDS.mkdir(exist_ok=True)
    (COMMANDS / "compile_commands.json").write_text(commands)
    version = subprocess.check_output([TIDY, "--version"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda name: passes(Path(name), version), sys.argv[1:]))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
