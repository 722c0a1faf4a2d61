#!/usr/bin/env python3
"""Runs `lockstep fuzz` in shards on a Dask cluster, and merges the results.

    lockstep-dask --scheduler tcp://HOST:8786 --shards 64 --out night -- --time 1h --seed 7

A shard is a task that sends its output folder back, so the machines share no file system. Dask runs
a task again when its worker dies. The exit status is that of `lockstep`.
"""

import argparse
import ctypes
import hashlib
import io
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

BAD_INPUT = 2
BROKEN = 3
PR_SET_PDEATHSIG = 1


class ShardResult(NamedTuple):
    status: int
    errors: str
    archive: bytes


def run_shard(lockstep: str, arguments: list[str], shard: str) -> ShardResult:
    """Runs on a worker."""
    from distributed import get_worker

    prctl = ctypes.CDLL(None).prctl
    jobs = [] if any(word.split("=")[0] == "--jobs" for word in arguments) else ["--jobs", "1"]
    # Dask clears the folder of a worker that was killed.
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch:
        out = Path(scratch, "out")
        try:
            done = subprocess.run(
                [lockstep, "fuzz", *arguments, *jobs, "--shard", shard, "--out", out],
                capture_output=True,
                text=True,
                errors="replace",
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        except OSError as error:
            return ShardResult(BROKEN, f"cannot run {lockstep}: {error.strerror}", b"")
        if not out.is_dir():
            return ShardResult(done.returncode, done.stderr, b"")
        archive = Path(shutil.make_archive(str(out), "zip", out))
        return ShardResult(done.returncode, done.stderr, archive.read_bytes())


def unpack(archive: bytes, folder: Path) -> None:
    """The folder appears whole or not at all."""
    draft = folder.with_name(f".{folder.name}")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)


def run_shards(options: argparse.Namespace, shards: Path) -> int:
    """Fills `shards` with a folder for each shard that it lacks. Gives 0, or how they failed."""
    from distributed import Client, KilledWorker, as_completed

    worst = 0
    with Client(options.scheduler, timeout=options.connect_timeout) as client:
        pending = {
            client.submit(
                run_shard, options.lockstep, options.fuzz, f"{i}/{options.shards}", pure=False
            ): i
            for i in range(options.shards)
            if not (shards / str(i)).is_dir()
        }
        for future in as_completed(list(pending)):
            index = pending.pop(future)
            try:
                result = future.result()
            except KilledWorker as error:
                result = ShardResult(BROKEN, str(error), b"")
            finished = result.status in (0, 1)
            if result.archive:
                unpack(result.archive, shards / (str(index) if finished else f"{index}-failed"))
            outcome = "done" if finished else f"failed: {result.errors.strip()}"
            print(f"shard {index}/{options.shards} {outcome}", file=sys.stderr, flush=True)
            if result.status == BAD_INPUT:
                return BAD_INPUT
            if not finished:
                worst = BROKEN
    return worst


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
        import cloudpickle
        import distributed  # noqa: F401
    except ImportError:
        print("lockstep-dask needs Dask: pip install distributed", file=sys.stderr)
        return BROKEN
    # Workers need the binary, but not this module.
    if __name__ != "__main__":
        cloudpickle.register_pickle_by_value(sys.modules[__name__])

    # The same command finds the shards that it had finished.
    key = hashlib.sha256(repr((options.shards, options.fuzz)).encode()).hexdigest()[:12]
    shards = options.out / f"shards-{key}"
    try:
        failure = run_shards(options, shards)
    except (OSError, KeyboardInterrupt) as error:
        print(f"lockstep-dask: {str(error) or 'interrupted'}", file=sys.stderr)
        failure = BROKEN
    folders = sorted(path.parent for path in shards.glob("[0-9]*/results.txtpb"))
    if not folders:
        return failure
    status = subprocess.run([options.lockstep, "merge", *folders, "--out", options.out]).returncode
    if not failure and status in (0, 1):
        shutil.rmtree(shards)
    return failure or status


if __name__ == "__main__":
    sys.exit(main())
