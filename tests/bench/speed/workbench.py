"""The commands that the rows share. What several rows need is measured once."""

from __future__ import annotations

import json
import os
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from usage import CannotMeasure, Usage, measure

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PROFILE = "dense"
# Inductor's first compiles probe the CPU and precompile headers. Neither side counts them.
WARM_UP_PROGRAMS = 2


@dataclass(frozen=True)
class Campaign:
    usage: Usage
    summary: dict[str, Any]

    @property
    def seconds_each(self) -> float:
        return float(self.usage.cpu_seconds / self.summary["programs"])

    @property
    def elements_each(self) -> float:
        return float(self.summary["elements"]["compared"] / self.summary["programs"])


@dataclass
class Workbench:
    scratch: Path
    lockstep: Path
    python: Path
    nnsmith_python: Path
    seed: int
    programs: int  # For the cuda target.
    torch_programs: int

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def run_lockstep(self, *arguments: object, under: tuple[object, ...] = ()) -> Usage:
        """A divergence is no failure of the benchmark."""
        return measure(*under, self.lockstep, *arguments, folder=self.scratch, statuses=(0, 1))

    def fuzz(
        self,
        programs: int,
        *options: object,
        profile: object = PROFILE,
        jobs: int = 1,
        under: tuple[object, ...] = (),
    ) -> Campaign:
        """With no known bugs, which a campaign would run again at its end."""
        out = self.new_folder()
        usage = self.run_lockstep(
            *("fuzz", "--profile", profile, "--seed", self.seed, "--programs", programs),
            *("--jobs", jobs, "--corpus", self.new_folder(), "--no-shrink", "--out", out),
            *(options or ("--target", "cuda", "--device", "sim")),
            under=under,
        )
        return Campaign(usage, json.loads((out / "summary.json").read_text()))

    def as_python(self, program: Path) -> Path:
        source = self.new_folder() / "program.py"
        source.write_text(measure(self.lockstep, "show", program, "--as", "python").output)
        return source

    def run_baseline(self, python: Path, script: str, *arguments: object) -> Usage:
        """On one thread and with empty caches, as Lockstep's PyTorch worker is."""
        folder = self.new_folder()
        environment = {
            **dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
            "TMPDIR": str(folder),
        }
        # Inductor in conda-forge's builds finds its headers through this.
        if (python.parents[1] / "conda-meta").is_dir():
            environment["CONDA_PREFIX"] = os.fspath(python.parents[1])
        script_path = HERE / "baselines" / script
        return measure(python, script_path, *arguments, environment=environment, folder=folder)

    @cached_property
    def cuda_check(self) -> Campaign:
        campaign = self.fuzz(self.programs)
        if campaign.summary["verdicts"]["agree"] != self.programs:
            raise CannotMeasure(f"not every program agrees on cuda:\n{campaign.usage.output}")
        return campaign

    @cached_property
    def program_files(self) -> list[Path]:
        folder, count = self.new_folder(), WARM_UP_PROGRAMS + self.torch_programs
        self.run_lockstep(
            *("generate", "--profile", PROFILE, "--seed", self.seed),
            *("--programs", count, "--out", folder),
        )
        return sorted(folder.glob("*.txtpb"))

    @cached_property
    def plain_loop(self) -> Usage:
        sources = map(self.as_python, self.program_files)
        return self.run_baseline(self.python, "plain_loop.py", WARM_UP_PROGRAMS, *sources)


def warm_seconds(baseline: Usage) -> float:
    return float(baseline.find(r"^(\S+) CPU seconds a program$"))
