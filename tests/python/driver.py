import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("LOCKSTEP_BINARY", ROOT / "build/lockstep"))
SUITE = ROOT / "corpus/conformance"
TORCH = os.environ.get("LOCKSTEP_PYTHON", str(ROOT / ".deps/torch/bin/python"))

# Two faults of one stage, and options that show them without NVRTC. Many programs show the first.
FAULT = "view-write-lost"
OTHER_FAULT = "hook-skipped"
QUICK = ["--stage", "lower", "--profile", "mutation", "--jobs", "1"]

# The parts of summary.json that depend only on the programs.
RESULT_KEYS = ["programs", "verdicts", "elements", "findings", "ops", "pairs", "gradients"]


def stub(*manner):
    """Options for a target that does its job badly; see stub_worker.py."""
    command = shlex.join(map(str, [sys.executable, "-S", ROOT / "tests/python/stub_worker.py"]))
    return ["--target", f"exec:{command} {shlex.join([str(BINARY), *manner])}", "--jobs", "1"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


class Lockstep:
    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder / "tmp"
        self.scratch.mkdir()
        self.environment = {**os.environ, "TMPDIR": str(self.scratch)}
        self.processes = []

    def start(self, *arguments, binary=BINARY, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [binary, *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, **{**defaults, **options}
        )
        self.processes.append(process)
        return process

    def __call__(self, *arguments, status=0, **options):
        """Runs a command, checks its exit status, and gives all that it printed."""
        process = self.start(*arguments, **options)
        printed = "".join(process.communicate(timeout=900))
        assert process.returncode == status, printed
        return printed

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def summary(self, out="lockstep-out"):
        return json.loads((self.folder / out / "summary.json").read_text())

    def results(self, out):
        summary = self.summary(out)
        return {key: summary[key] for key in RESULT_KEYS}

    def programs_done(self, out="lockstep-out"):
        return self.summary(out)["programs"] if (self.folder / out / "summary.json").exists() else 0

    def descendants(self):
        """The processes that have inherited this test's TMPDIR."""
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                if f"TMPDIR={self.scratch}".encode() in path.read_bytes():
                    found.append(int(path.parent.name))
            except OSError:
                continue
        return found

    def end_processes(self):
        for process in self.processes:
            process.kill()
            process.wait()
