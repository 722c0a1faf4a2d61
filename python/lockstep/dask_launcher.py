#!/usr/bin/env python3
"""Runs `lockstep fuzz` in shards on a Dask cluster, and merges the results.

    lockstep-dask --scheduler tcp://HOST:8786 --shards 64 --out night -- --time 1h --seed 7

A shard is a task that sends its output folder back, so the machines share no file system. Dask runs
a task again when its worker dies. The exit status is that of `lockstep`.
"""

import argparse
import asyncio
import ctypes
import hashlib
import io
import itertools
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

BAD_INPUT = 2
BROKEN = 3
PR_SET_PDEATHSIG = 1

# The exit status, the standard error, and the output folder as a zip file if there is one.
ShardResult = tuple[int, str, bytes]


def shard_task(lockstep: str, arguments: list[str]) -> Callable[[str], ShardResult]:
    """The task is a nested function, which travels by value: the cluster lacks this module."""
    jobs = [] if any(word.split("=")[0] == "--jobs" for word in arguments) else ["--jobs", "1"]

    def run_shard(shard: str) -> tuple[int, str, bytes]:
        from distributed import get_worker

        prctl = ctypes.CDLL(None).prctl
        # Dask clears the folder of a worker that was killed.
        with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
            out = Path(scratch, "out")
            done = subprocess.run(
                [lockstep, "fuzz", *arguments, *jobs, "--shard", shard, "--out", out],
                capture_output=True,
                text=True,
                errors="replace",
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
            )
            if not out.is_dir():
                return done.returncode, done.stderr, b""
            archive = Path(shutil.make_archive(str(out), "zip", out))
            return done.returncode, done.stderr, archive.read_bytes()

    return run_shard


def keep_shard(result: ShardResult, shards: Path, index: int) -> bool:
    """Unpacks it, whole or not at all, and says whether it is done. No earlier try is replaced."""
    _, _, archive = result
    if not archive:
        return False
    shards.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".", dir=shards))
    zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
    # Not by its status: a small shard may compare nothing, and `merge` judges them together.
    summary = draft / "summary.json"
    done = summary.exists() and bool(json.loads(summary.read_bytes())["finished"])
    tries = (shards / f"{index}-failed-{number}" for number in itertools.count(1))
    draft.rename(shards / str(index) if done else next(p for p in tries if not p.exists()))
    return done


def run_shards(options: argparse.Namespace, shards: Path) -> int:
    """Fills `shards` with a folder for each shard that it lacks. Gives 0, or how they failed."""
    from distributed import Client, as_completed

    worst = 0
    task = shard_task(options.lockstep, options.fuzz)
    with Client(options.scheduler, timeout=options.connect_timeout) as client:
        pending = {
            client.submit(task, f"{i}/{options.shards}", pure=False): i
            for i in range(options.shards)
            if not (shards / str(i)).is_dir()
        }
        for future in as_completed(list(pending)):
            index = pending.pop(future)
            try:
                result = future.result()
            except (Exception, asyncio.CancelledError) as error:
                result = BROKEN, f"{type(error).__name__}: {error}", b""
            status, errors, _ = result
            done = keep_shard(result, shards, index)
            outcome = "done" if done else f"failed: {errors.strip()}"
            print(f"shard {index}/{options.shards} {outcome}", file=sys.stderr, flush=True)
            if status == BAD_INPUT:
                return BAD_INPUT
            if not done:
                worst = BROKEN
    return worst


def finding_ids(folder: Path) -> set[str]:
    return {path.parent.name for path in folder.glob("findings/[!.]*/finding.txtpb")}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lockstep-dask",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--scheduler", required=True, metavar="ADDRESS")
    parser.add_argument("--shards", required=True, type=int, metavar="N")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--lockstep", default="lockstep", help="the binary, here and on workers")
    parser.add_argument("--connect-timeout", default="30s", metavar="TIME")
    parser.add_argument("fuzz", nargs="*", help="after --: the options of `lockstep fuzz`")
    options = parser.parse_args()
    if options.shards < 1:
        parser.error("--shards must be at least 1")
    if shutil.which(options.lockstep) is None:
        parser.error(f"cannot find {options.lockstep}; name the binary with --lockstep")
    return options


def main() -> int:
    options = parse_arguments()
    try:
        import distributed  # noqa: F401
    except ImportError:
        print("lockstep-dask needs Dask: pip install distributed", file=sys.stderr)
        return BROKEN

    # The same command finds the shards that it had finished.
    key = hashlib.sha256(repr((options.shards, options.fuzz)).encode()).hexdigest()[:12]
    shards = options.out / f"shards-{key}"
    try:
        failure = run_shards(options, shards)
    except (Exception, asyncio.CancelledError, KeyboardInterrupt) as error:
        print(f"lockstep-dask: {str(error) or 'interrupted'}", file=sys.stderr)
        failure = BROKEN
    folders = sorted(path.parent for path in shards.glob("[0-9]*/results.txtpb"))
    if not folders:
        return failure or BROKEN
    status = subprocess.run([options.lockstep, "merge", *folders, "--out", options.out]).returncode
    merged = finding_ids(options.out)
    if (
        status in (0, 1)
        and not failure
        and all(finding_ids(folder) <= merged for folder in folders)
    ):
        shutil.rmtree(shards)
    if failure == BAD_INPUT:
        return BAD_INPUT
    return status if status >= 0 else BROKEN


if __name__ == "__main__":
    sys.exit(main())
