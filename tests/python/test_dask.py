import os
import signal
import sys
from pathlib import Path

from distributed import Client, LocalCluster
from driver import BINARY, QUICK, ROOT, wait_until


def has_child(pid):
    return any(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))


def test_a_killed_worker_loses_no_shard(lockstep):
    # The fault has a culprit, so every shard's finding has one key.
    campaign = ["--stage", "plan_memory", "--profile", "mutation", "--jobs", 1, "--programs", 120]
    campaign += ["--inject", "buffer-reused-early"]
    # As pip's entry point runs it: imported, from a package that the cluster does not have.
    entry = f"import sys; sys.path.insert(0, {str(ROOT / 'python')!r})\n"
    entry += "from lockstep.dask_launcher import main; sys.exit(main())"
    launcher = ["-c", entry, "--lockstep", BINARY, "--shards", 4]
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=lockstep.scratch,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster) as client,
    ):
        launcher += ["--scheduler", cluster.scheduler_address, "--out", "night", "--"]
        victim = next(iter(client.run(os.getpid).values()))
        process = lockstep.start(*launcher, *campaign, binary=sys.executable)
        wait_until(lambda: has_child(victim))
        os.kill(victim, signal.SIGKILL)
        printed = "".join(process.communicate(timeout=600))
        assert process.returncode == 1, printed

        typo = lockstep(*launcher, "--target", "cdua", binary=sys.executable, status=2)
        assert "did you mean 'cuda'" in typo

        few = [*launcher[:-2], "few", "--", *QUICK, "--programs", 2]
        assert "in 2 of 2 programs" in lockstep(*few, binary=sys.executable)

        lost = [*launcher[:-2], "lost", "--", *QUICK, "--time", "1h"]
        process = lockstep.start(*lost, binary=sys.executable)
        wait_until(lambda: any(client.processing().values()))
        client.close()
        cluster.close()
        errors = process.communicate(timeout=300)[1]
        assert process.returncode == 3, errors
        assert "shard 0/4 failed" in errors

    lockstep("fuzz", *campaign, "--out", "whole", status=1)
    assert lockstep.results("night") == lockstep.results("whole")
    assert not list((lockstep.folder / "night").glob("shards-*"))
