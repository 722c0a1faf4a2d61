"""A run passes only if it has earned that, and its status and its reports say the same."""

import os
import signal
import sys
from pathlib import Path

import pytest
from driver import BINARY, FAULT, QUICK, SUITE, stub, wait_until
from junitparser import JUnitXml

WITH_GRADIENTS = SUITE / "known_bugs/index_select_0d_backward.txtpb"

# A rounded number less itself is zero, give or take the rounding.
ALL_UNDECIDED = """
inputs { name: "x" }
ops { out: "a" op: "sin" args { ref: "x" } }
ops { out: "b" op: "expand" args { ref: "a" } args { ints: [64] } }
ops { out: "y" op: "sub" args { ref: "b" } args { ref: "b" } }
outputs: "y"
calls {
  storages { name: "s" dtype: FLOAT32 size: 1 data { reals: [1.5] } }
  bindings { input: "x" storage: "s" sizes: [1] }
}
"""


def junit_fails(lockstep, out):
    suites = JUnitXml.fromfile(str(lockstep.folder / out / "junit.xml"))
    return any(suite.failures or suite.errors for suite in suites)


def check_fails(lockstep, *arguments, status, saying, out="out"):
    """Runs a command, then `report`: each must give the status, and each report the reason."""
    assert saying in lockstep(*arguments, "--out", out, status=status)
    for _ in range(2):
        assert junit_fails(lockstep, out)
        for report in ["summary.md", "index.html", "junit.xml"]:
            assert saying in (lockstep.folder / out / report).read_text(), report
        assert lockstep.summary(out)["exit_status"] == status
        assert saying in lockstep("report", out, status=status)


@pytest.mark.parametrize(
    "options",
    [
        [*stub("unsupported"), "--programs", 1],
        [*stub("refusing"), "--programs", 3],
        [*QUICK, "--programs", 0],
        [*QUICK, "--programs", 2, "--shard", "3/4"],
    ],
    ids=["unsupported", "refused", "no programs", "empty shard"],
)
def test_a_campaign_that_compared_nothing_fails(lockstep, options):
    check_fails(lockstep, "fuzz", *options, status=3, saying="Nothing was compared")


def test_one_target_does_not_pass_for_another(lockstep):
    target = stub("unsupported")[1]
    command = ["fuzz", "--target", f"cuda,{target}", "--programs", 2, "--jobs", 1]
    check_fails(lockstep, *command, status=3, saying="Nothing was compared on exec:")


@pytest.mark.parametrize("command", ["replay", "conform"])
def test_cases_that_did_not_run_are_inconclusive(lockstep, command):
    arguments = [command, WITH_GRADIENTS, *stub("unsupported")]
    check_fails(lockstep, *arguments, status=4, saying="Nothing was compared")


def test_an_output_folder_without_findings_replays_nothing(lockstep):
    lockstep("fuzz", *QUICK, "--programs", 1)
    check_fails(lockstep, "replay", "lockstep-out", status=4, saying="Nothing was compared")


def test_a_mostly_flaky_campaign_fails(lockstep):
    command = ["fuzz", *stub("flaky"), "--profile", "mutation", "--programs", 3, "--no-shrink"]
    check_fails(lockstep, *command, status=3, saying="3 of 3 divergences")


def test_a_program_with_nothing_decided_is_inconclusive(lockstep):
    program = lockstep.write("undecided.txtpb", ALL_UNDECIDED)
    command = ["replay", program, WITH_GRADIENTS, *QUICK[:2]]
    check_fails(lockstep, *command, status=4, saying="elements are undecided")
    verdicts = lockstep.summary("out")["verdicts"]
    assert (verdicts["agree"], verdicts["inconclusive"], verdicts["too_large"]) == (1, 1, 0)


def test_only_a_forward_only_target_may_leave_out_the_gradients(lockstep):
    campaign = ["fuzz", "--profile", "mutation", "--programs", 8]
    saying = "No gradients were reported"
    check_fails(lockstep, *campaign, *stub("no-gradients"), status=3, saying=saying)
    check_fails(lockstep, "replay", WITH_GRADIENTS, *stub("no-gradients"), status=4, saying=saying)

    printed = lockstep(*campaign, *stub("forward-only"))
    assert "is forward-only: no gradient was compared" in printed
    assert "Only <b>half</b> of it ran." in printed
    assert "Only &lt;b&gt;half" in (lockstep.folder / "lockstep-out/index.html").read_text()
    assert not junit_fails(lockstep, "lockstep-out")


def test_a_merge_needs_every_shard(lockstep):
    for shard in range(3):
        command = ["fuzz", *QUICK, "--programs", 2, "--shard", f"{shard}/3"]
        lockstep.start(*command, "--out", shard).wait()
    check_fails(lockstep, "merge", 0, status=3, saying="Missing shards: 1/3, 2/3", out="one")
    check_fails(lockstep, "merge", 0, 1, status=3, saying="Missing shards: 2/3", out="two")
    assert "in 2 of 2 programs" in lockstep("merge", 0, 1, 2, "--out", "all")
    assert not junit_fails(lockstep, "all")
    lockstep("report", 0)


def test_an_unfinished_run_does_not_pass_afterwards(lockstep):
    process = lockstep.start("fuzz", *QUICK, "--time", "1h")
    wait_until(lockstep.programs_done)
    process.send_signal(signal.SIGINT)
    process.communicate()
    check_fails(lockstep, "merge", "lockstep-out", status=3, saying="has not finished")
    lockstep("report", "lockstep-out", status=3)


def test_a_campaign_stopped_before_its_first_result_fails(lockstep):
    process = lockstep.start("fuzz", *stub("slow-to-confirm"), "--programs", 1, "--no-shrink")
    wait_until((lockstep.folder / "lockstep-out/index.html").exists)
    process.send_signal(signal.SIGTERM)
    assert process.wait(timeout=60) == 3
    assert junit_fails(lockstep, "lockstep-out")


def test_a_sanitizer_report_fails_the_night(lockstep):
    lockstep("fuzz", *QUICK, "--programs", 1, "--out", "shard")
    record = lockstep.folder / "shard/results.txtpb"
    report = 'counts { key: "guided" value { count { key: "sanitizer_reports" value: 1 } } }'
    record.write_text(record.read_text().replace("runs {", "runs { " + report, 1))
    check_fails(lockstep, "merge", "shard", status=1, saying="1 sanitizer report")


def test_two_builds_of_one_version_are_two_runs(lockstep):
    for build in ["abc", "def"]:
        # One command for both, as when the compiler is rebuilt in place.
        lockstep.write("worker.sh", f"exec {stub('sound', build)[1].removeprefix('exec:')}")
        target = f"exec:sh {lockstep.folder / 'worker.sh'}"
        lockstep("fuzz", "--target", target, *QUICK[2:], "--programs", 2, "--out", build)
    lockstep("merge", "abc", "def", "--out", "both")
    assert [run["build"] for run in lockstep.summary("both")["runs"]] == ["abc", "def"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["show", WITH_GRADIENTS],
        ["--help"],
        ["--version"],
        ["fuzz", *QUICK, "--inject", FAULT, "--programs", 30, "--no-shrink"],
    ],
    ids=lambda arguments: arguments[0],
)
@pytest.mark.parametrize("how", ["full", "closed", "unread"])
def test_a_failed_write_to_standard_output_is_status_3(lockstep, arguments, how):
    redirection = {"full": ">/dev/full", "closed": ">&-", "unread": ""}[how]
    reader, writer = os.pipe()
    os.close(reader)
    script = ["-c", f'exec "$@" {redirection}', "sh", BINARY]
    process = lockstep.start(*script, *arguments, binary="sh", stdout=writer)
    os.close(writer)
    assert "cannot write to standard output" in process.communicate()[1]
    assert process.returncode == 3
    if arguments[0] == "fuzz":
        assert lockstep.summary()["finished"]


def test_no_worker_chooses_its_own_device(lockstep):
    lockstep.start("fuzz", *QUICK, "--time", "1h")
    wait_until(lockstep.programs_done)
    commands = [Path(f"/proc/{pid}/cmdline").read_text() for pid in lockstep.descendants()]
    devices = {command.split("\0")[3] for command in commands if "\0worker\0" in command}
    assert devices == {lockstep.summary()["device"]}


def test_the_cpu_time_leaves_out_what_ran_before(lockstep):
    burn = "import os, sys, time\nwhile time.process_time() < 2: pass\n"
    burn += "os.execv(sys.argv[1], sys.argv[1:])"
    lockstep("-c", burn, BINARY, "fuzz", *QUICK, "--programs", 1, binary=sys.executable)
    assert 0 < lockstep.summary()["cpu_seconds"] < 2
