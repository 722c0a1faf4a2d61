import random
import resource
import signal
import sys
import time

import pytest
from driver import FAULT, OTHER_FAULT, QUICK, SUITE, wait_until
from junitparser import Failure, JUnitXml

FAULTY = ["fuzz", *QUICK, "--inject", FAULT]


def statuses(summary):
    return {finding["status"] for finding in summary["findings"]}


def failures(path):
    cases = [case for suite in JUnitXml.fromfile(str(path)) for case in suite]
    return {case.name for case in cases if any(isinstance(r, Failure) for r in case.result)}


def test_a_fault_appears_is_known_and_is_fixed(lockstep):
    out = lockstep.folder / "lockstep-out"
    lockstep(*FAULTY, "--programs", 60, status=1)
    found = {finding["id"] for finding in lockstep.summary()["findings"]}
    assert statuses(lockstep.summary()) == {"new"}
    assert failures(out / "junit.xml") == found
    lockstep("accept", out, "--note", "a <lost> write", "--link", "https://example.com/1")

    lockstep(*FAULTY, "--programs", 60)
    assert statuses(lockstep.summary()) == {"known"}
    assert failures(out / "junit.xml") == set()
    assert "a &lt;lost&gt; write" in (out / "index.html").read_text()

    lockstep("fuzz", *QUICK, "--programs", 60)
    assert statuses(lockstep.summary()) == {"fixed"}
    assert {finding["id"] for finding in lockstep.summary()["findings"]} == found
    assert {path.name for path in (out / "history/00001/findings").iterdir()} == found

    lockstep("fuzz", *QUICK, "--inject", OTHER_FAULT, "--programs", 60, status=1)
    assert "known" not in statuses(lockstep.summary())


def test_four_merged_shards_equal_one_run_with_any_jobs(lockstep):
    # It has a culprit, so every shard's finding has one key.
    campaign = ["fuzz", "--stage", "plan_memory", "--profile", "mutation", "--programs", 82]
    campaign += ["--inject", "buffer-reused-early"]
    lockstep(*campaign, "--jobs", 3, "--out", "whole", status=1)
    for i in range(4):
        assert lockstep.start(*campaign, "--jobs", 1, "--shard", f"{i}/4", "--out", i).wait() < 2
    lockstep("merge", 0, 1, 2, 3, "--out", "merged", status=1)
    assert lockstep.results("merged") == lockstep.results("whole")
    for program in (lockstep.folder / "whole").glob("findings/*/program.txtpb"):
        merged = lockstep.folder / "merged/findings" / program.parent.name / program.name
        assert merged.read_text() == program.read_text()

    assert "Missing shards: 0/4, 2/4" in lockstep("merge", 3, 1, "--out", "again", status=1)
    lockstep("merge", 2, "again", 0, 2, 1, "--out", "again", status=1)
    for report in ["summary.json", "junit.xml", "summary.md", "index.html"]:
        texts = {(lockstep.folder / out / report).read_text() for out in ["merged", "again"]}
        assert len(texts) == 1, report
    assert "in common" in lockstep("merge", "whole", 0, "--out", "twice", status=2)


def test_twenty_kills_lose_no_finding(lockstep):
    campaign = [*FAULTY, "--no-grouping", "--no-shrink"]
    out = lockstep.folder / "lockstep-out"
    seen = set()
    moments = random.Random(1)
    for _ in range(20):
        process = lockstep.start(*campaign, "--programs", 10**9)
        time.sleep(moments.uniform(0, 0.5))
        process.kill()
        process.wait()
        stored = {path.parent.name for path in out.glob("findings/[!.]*/program.txtpb")}
        assert seen <= stored
        seen = stored
        if (out / "summary.json").exists():
            assert {finding["id"] for finding in lockstep.summary()["findings"]} <= stored
        wait_until(lambda: not lockstep.descendants())

    total = lockstep.programs_done() + 10
    lockstep(*campaign, "--programs", total, status=1)
    lockstep(*campaign, "--programs", total, "--out", "unbroken", status=1)
    assert lockstep.results("lockstep-out") == lockstep.results("unbroken")
    assert seen <= {finding["id"] for finding in lockstep.summary()["findings"]}
    assert not (out / "history").exists()
    assert not list(lockstep.scratch.iterdir())


def test_ctrl_c_finishes_the_reports_and_a_second_run_is_refused(lockstep):
    process = lockstep.start("fuzz", *QUICK, "--time", "1h")
    wait_until(lockstep.programs_done)
    assert "another run" in lockstep("fuzz", *QUICK, status=2)
    lockstep("fuzz", *QUICK, "--programs", 2, "--out", "elsewhere")
    process.send_signal(signal.SIGINT)
    printed = "".join(process.communicate())
    assert process.returncode == 0, printed
    summary = lockstep.summary()
    assert not summary["finished"]
    assert (
        f"{summary['programs']:,} programs"
        in (lockstep.folder / "lockstep-out/index.html").read_text()
    )
    assert not lockstep.descendants()
    assert not list(lockstep.scratch.iterdir())


def test_a_full_disk_is_status_3_and_the_campaign_resumes(lockstep):
    def fail_large_writes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    campaign = [*FAULTY, "--no-grouping", "--no-shrink", "--programs", 30]
    assert "cannot write" in lockstep(*campaign, preexec_fn=fail_large_writes, status=3)
    assert not lockstep.summary()["finished"]
    assert "Resuming" in lockstep(*campaign, status=1)
    assert lockstep.summary()["programs"] == 30


WORKER = """
import os, sys, time
for line in sys.stdin:
    if '"describe"' in line[:20]:
        print('{"info": {"version": "1", "device": "cpu"}}', flush=True)
    else:
        exec(sys.argv[1])
"""


@pytest.mark.parametrize(
    ("misdeed", "kind"),
    [
        ("os.abort()", "crash"),
        ("time.sleep(999)", "hang"),
        ("print(chr(1), flush=True)", "crash"),
        ("held = bytes([1]) * (1 << 28); time.sleep(999)", "crash"),
    ],
)
def test_a_worker_that_misbehaves_gives_a_verdict(lockstep, misdeed, kind):
    (lockstep.folder / "worker.py").write_text(WORKER)
    target = f"exec:{sys.executable} -S worker.py '{misdeed}'"
    limits = ["--timeout", "0.5s" if kind == "hang" else "1m", "--memory", 100, "--jobs", 1]
    lockstep("fuzz", "--target", target, *limits, "--programs", 2, "--no-shrink", status=1)
    summary = lockstep.summary()
    assert summary["verdicts"]["diverged"] == 2
    assert {finding["kind"] for finding in summary["findings"]} == {kind}
    assert not lockstep.descendants()


def test_accepts_at_the_same_time_keep_every_entry(lockstep):
    lockstep(
        "replay", SUITE / "known_bugs", *QUICK[:2], "--inject", FAULT, "--out", "out", status=1
    )
    found = sorted((lockstep.folder / "out/findings").iterdir())
    accepts = [lockstep.start("accept", *found[i:], "--corpus", "known") for i in (0, 0, -1)]
    assert [process.wait() for process in accepts] == [0, 0, 0]
    assert sorted(p.name for p in (lockstep.folder / "known").iterdir()) == [p.name for p in found]
