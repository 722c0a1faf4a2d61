#!/usr/bin/env python3
"""Builds the parser fuzzers, and runs each from real inputs.

Needs build/lockstep. The seeds are generated programs, their PTX, and the cuda worker's replies to
them. An input that fails is kept in --out, and the exit status is then 1.
"""

from __future__ import annotations

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
LOCKSTEP = ROOT / "build/lockstep"
BUILD = ROOT / "build-guided"
SEED_PROGRAMS = 60
LONGEST_INPUT = 16384


def lockstep(*arguments: object) -> bytes:
    return subprocess.check_output([LOCKSTEP, *map(str, arguments)], stderr=subprocess.DEVNULL)


def program_seeds(programs: list[Path]) -> Iterator[bytes]:
    """Each as text and in wire form."""
    encode = ["protoc", "--encode=lockstep.proto.Program", "program/proto/program.proto"]
    for path in programs + sorted(ROOT.glob("corpus/conformance/**/*.txtpb")):
        text = path.read_bytes()
        yield text
        yield subprocess.check_output(encode, input=text, cwd=ROOT)


def ptx_seeds(programs: list[Path]) -> Iterator[bytes]:
    """A module for each kernel."""
    for path in programs:
        text = lockstep("show", path, "--as", "ptx", "--device", "sim")
        for module in text.split(b"// Segment")[1:]:
            head, *kernels = re.split(rb"(?=^\.visible \.entry)", module, flags=re.MULTILINE)
            yield from (b"//" + head + kernel for kernel in kernels)


def reply_seeds(programs: list[Path]) -> Iterator[bytes]:
    record = programs[0].with_name("replies")
    worker = f"{shlex.quote(str(LOCKSTEP))} worker --device sim | tee -a {shlex.quote(str(record))}"
    target = "exec:" + shlex.join(["sh", "-c", worker])
    lockstep("replay", *programs, "--target", target, "--jobs", 1)
    yield from record.read_bytes().splitlines()
    yield b'{"error": "no licence", "badRequest": true, "restart": true}'


SEEDS = {"program": program_seeds, "ptx": ptx_seeds, "reply": reply_seeds}


def fuzz(parser: str, seconds: int, seed: int, out: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        lockstep("generate", "--seed", seed, "--programs", SEED_PROGRAMS, "--out", f"{scratch}/in")
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        inputs = SEEDS[parser](sorted(Path(scratch, "in").glob("*.txtpb")))
        seeds = [data for data in inputs if len(data) <= LONGEST_INPUT]
        for number, data in enumerate(seeds):
            (corpus / str(number)).write_bytes(data)
        flags = [f"-max_total_time={seconds}", f"-seed={seed}", f"-max_len={LONGEST_INPUT}"]
        flags += ["-timeout=10", "-print_funcs=0", f"-artifact_prefix={out}/{parser}-"]
        run = subprocess.run(
            [BUILD / f"{parser}_fuzzer", corpus, *flags],
            capture_output=True,
            text=True,
            errors="replace",
        )
    if run.returncode != 0:
        print(f"{parser:8} FAILED\n{run.stderr[-6000:]}", flush=True)
        return False
    progress = re.findall(r"^#(\d+)\s+(?:INITED|DONE)\s+cov: (\d+)", run.stderr, re.MULTILINE)
    (_, first_edges), (runs, edges) = progress
    print(
        f"{parser:8} {int(runs):,} inputs from {len(seeds)} seeds, no failure; "
        f"edges {first_edges} to {edges}",
        flush=True,
    )
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SEEDS)
    parser.add_argument("--seconds", type=int, default=60, help="for each fuzzer")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=BUILD)
    args = parser.parse_args()
    if not (BUILD / "build.ninja").exists():
        subprocess.check_call([ROOT / "scripts/configure.sh", BUILD, "-DLOCKSTEP_GUIDED=ON"])
    subprocess.check_call(["ninja", "-C", BUILD, "--quiet", "lockstep_parser_fuzzers"])
    names = [args.only] if args.only else SEEDS
    passed = [fuzz(name, args.seconds, args.seed, args.out) for name in names]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
