import json
import os
import pty

import pytest
from driver import FAULT, QUICK, SUITE

PROGRAM = SUITE / "known_bugs/index_select_0d_backward.txtpb"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a command"),
        (["fuz"], "did you mean 'fuzz'"),
        (["fuzz", "--progams", "3"], "did you mean '--programs'"),
        (["fuzz", "--target", "torch:inducter"], "did you mean 'torch:inductor'"),
        (["fuzz", "--target", "inductor"], "did you mean 'torch:inductor'"),
        (["fuzz", "--profile", "mutaton"], "did you mean 'mutation'"),
        (["fuzz", "--inject", FAULT[:-1]], f"did you mean '{FAULT}'"),
        (["fuzz", "--inject", FAULT, "--target", "torch:eager"], "cuda target only"),
        (["fuzz", "--stage", "nowhere"], "has no stage 'nowhere'"),
        (["fuzz", "--device", "cpu"], "'gpu' and 'sim'"),
        (["fuzz", "--shard", "4/4"], "from 0 to N - 1"),
        (["fuzz", "--time", "soon"], "such as 30s"),
        (["fuzz", "--programs", "-1"], "whole number"),
        (["fuzz", "--programs", "5,"], "whole number"),
        (["fuzz", "--programs", "5,6"], "2 counts for 1 target"),
        (["fuzz", "--jobs", "0"], "from 1 to"),
        (["fuzz", "--out", PROGRAM], "not a folder"),
        (["fuzz", "--programs", "1", "--out", ""], "the path is empty"),
        (["generate", "--out", "x"], "--programs"),
        (["replay", "absent.txtpb"], "absent.txtpb"),
        (["replay", "tmp"], "no programs in tmp"),
        (["show", PROGRAM, "--as", "pyton"], "did you mean 'python'"),
        (["shrink", PROGRAM, "-o", "small.txtpb"], "does not diverge"),
        (["conform", "--filter", "no such case"], "no case matches"),
        (["merge", "tmp", "--out", "x"], "results.txtpb"),
        (["accept", "tmp"], "neither a finding's folder"),
    ],
)
def test_bad_usage_is_status_2_with_the_cause(lockstep, arguments, message):
    assert message in lockstep(*arguments, status=2)
    assert not (lockstep.folder / "lockstep-out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('op: "squeeze"', 'op: "squeze"', "did you mean 'squeeze'"),
        ('op: "squeeze"', 'opp: "squeeze"', "did you mean 'op'"),
        ('"dim" ints: [2]', '"dim" ints: [7]', "squeeze"),
    ],
)
def test_a_bad_program_is_named_by_file_and_line(lockstep, old, new, message):
    text = PROGRAM.read_text()
    (lockstep.folder / "bad.txtpb").write_text(text.replace(old, new))
    printed = lockstep("replay", "bad.txtpb", status=2)
    line = text[: text.index(old)].count("\n") + 1
    assert f"bad.txtpb:{line}:" in printed
    assert message in printed


def test_a_missing_python_is_the_environments_fault(lockstep):
    printed = lockstep("replay", PROGRAM, "--target", "torch:eager", "--python", "/none", status=3)
    assert "/none" in printed


def test_a_program_works_as_windows_saves_it(lockstep):
    text = "\ufeff# größe\r\n" + PROGRAM.read_text().replace("\n", "\r\n")
    (lockstep.folder / "mein größe test.txtpb").write_bytes(text.encode())
    lockstep("replay", "mein größe test.txtpb", "--out", "my out")
    (case,) = lockstep.summary("my out")["cases"]
    assert (case["name"], case["verdict"]) == ("mein größe test.txtpb", "agree")
    assert lockstep("show", "mein größe test.txtpb") == lockstep("show", PROGRAM)


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("listing", "index_select("),
        ("python", "def calls("),
        ("passes", "mul"),
        ("cuda", "__global__"),
        ("ptx", ".entry"),
    ],
)
def test_show(lockstep, form, text):
    assert text in lockstep("show", PROGRAM, "--as", form)


def test_generate_writes_the_programs_that_fuzz_checks(lockstep):
    lockstep("generate", "--profile", "mutation", "--seed", 5, "--programs", 6, "--out", "programs")
    lockstep("replay", "programs", *QUICK[:2], "--out", "replayed")
    lockstep("fuzz", *QUICK, "--seed", 5, "--programs", 6, "--strict")
    assert lockstep.results("replayed") == lockstep.results("lockstep-out")
    assert lockstep.summary()["programs"] == 6


def test_ops_and_doctor(lockstep):
    rows = {line.split()[0]: line.split() for line in lockstep("ops").splitlines() if line}
    cell = dict(zip(rows["op"], rows["bitwise_and"]))
    assert (cell["int32"], cell["float32"], cell["cuda"]) == ("yes", "-", "yes")
    printed = lockstep("doctor", "--python", "/none", status=3)
    assert "NVRTC" in printed
    jobs = [line.split("  ")[0] for line in printed.splitlines()[:3]]
    assert jobs == ["not yet", "not yet", "ready"]
    assert "Check a script" in printed.splitlines()[0]


def test_a_path_may_start_at_home(lockstep):
    lockstep.environment["HOME"] = str(lockstep.folder / "home")
    lockstep("fuzz", *QUICK, "--programs", 1, "--out=~/results")
    assert lockstep.summary("home/results")["programs"] == 1


def test_odd_options_are_not_passed_over(lockstep):
    printed = lockstep("fuzz", *QUICK, "--programs", 1, "--time", "inf", "--guided-corpus", "kept")
    assert "and profile mutation.\n" in printed
    assert "does nothing without --guided" in printed


def test_the_replay_command_names_the_device(lockstep):
    printed = lockstep("fuzz", *QUICK, "--inject", FAULT, "--max-findings", 1, status=1)
    (command,) = [line for line in printed.splitlines() if line.startswith("Replay: ")]
    assert f"--device {lockstep.summary()['device']}" in command
    assert "diverged" in lockstep(*command.split()[2:], status=1)


def test_a_terminal_gets_a_progress_line(lockstep):
    terminal, other_end = pty.openpty()
    lockstep.environment["TERM"] = "xterm"
    process = lockstep.start("fuzz", *QUICK, "--time", "2s", stderr=other_end)
    piped, _ = process.communicate()
    assert b"0 diverged, 0 new\r" in os.read(terminal, 1 << 16)
    assert "\x1b" not in piped


def test_expected_failures_are_data(lockstep):
    faulty = ["conform", SUITE / "known_bugs", *QUICK[:2], "--inject", FAULT]
    lockstep(*faulty, "--write-expected", "expected.txtpb", status=1)
    assert "(expected)" in lockstep(*faulty, "--expected", "expected.txtpb")
    mended = lockstep(*faulty[:-2], "--expected", "expected.txtpb", "--out", "out")
    assert "UNEXPECTED PASS" in mended
    assert "expected_to_fail" in json.dumps(lockstep.summary("out")["cases"])
