"""No command destroys a user's file, or passes over one that it cannot read."""

import ctypes
import os
import shutil
import stat
import subprocess

import pytest
from driver import FAULT, QUICK, SUITE, stub

FAULTY = [*QUICK[:2], "--jobs", 1, "--inject", FAULT]
SOUND_PROGRAM = SUITE / "known_bugs/index_select_0d_backward.txtpb"


def without_roots_rights():
    """Root reads and writes any file, unless it gives up these two capabilities."""
    drop_from_bounding_set, dac_override, dac_read_search = 24, 1, 2
    for capability in (dac_override, dac_read_search):
        ctypes.CDLL(None).prctl(drop_from_bounding_set, capability, 0, 0, 0)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.fixture
def finding(lockstep):
    campaign = ["fuzz", *QUICK, "--inject", FAULT, "--max-findings", 1, "--no-shrink"]
    lockstep(*campaign, "--out", "found", status=1)
    (folder,) = (lockstep.folder / "found/findings").iterdir()
    return folder


@pytest.fixture
def bug(lockstep, finding):
    return lockstep.write("bug.txtpb", (finding / "program.txtpb").read_text())


@pytest.mark.parametrize(
    "name", ["index.html", "summary.md", "results.txtpb", "findings/mine", "findings/.draft/mine"]
)
def test_out_refuses_a_folder_with_others_files(lockstep, name):
    lockstep("fuzz", *QUICK, "--programs", 1, "--out", "shard")
    lockstep.write(f"site/{name}", "mine")
    before = contents(lockstep.folder / "site")
    for command in [
        ["fuzz", *QUICK, "--programs", 1],
        ["replay", SOUND_PROGRAM, *QUICK[:2]],
        ["merge", "shard"],
    ]:
        assert name.split("/")[0] in lockstep(*command, "--out", "site", status=2)
        assert contents(lockstep.folder / "site") == before


def test_out_leaves_other_names_alone_and_says_what_it_moves(lockstep):
    mine = [lockstep.write(f"out/{name}", "mine") for name in ["notes", ".index.html.old.tmp"]]
    lockstep("fuzz", *QUICK, "--programs", 1, "--out", "out")
    assert "out/history/00001" in lockstep("fuzz", *QUICK, "--programs", 1, "--out", "out")
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_report_keeps_an_edited_summary(lockstep):
    lockstep("fuzz", *QUICK, "--programs", 1, "--out", "out")
    assert ".orig" not in lockstep("report", "out")
    append(lockstep.folder / "out/summary.md", "my remark")
    assert "summary.md.orig" in lockstep("report", "out")
    assert (lockstep.folder / "out/summary.md.orig").read_text().endswith("my remark")


def test_report_prints_from_a_read_only_folder(lockstep):
    lockstep("fuzz", *QUICK, "--programs", 1, "--out", "out")
    (lockstep.folder / "out").chmod(0o555)
    printed = lockstep("report", "out", preexec_fn=without_roots_rights)
    assert "1 program: 1 agree" in printed
    assert "not written again" in printed


def test_merge_keeps_edits_to_a_finding(lockstep, finding):
    append(finding / "report.md", "my remark")
    (finding / "notes.txt").write_text("my notes")
    lockstep("merge", "found", "--out", "merged", status=1)
    copy = lockstep.folder / "merged/findings" / finding.name
    assert (copy / "report.md").read_text().endswith("my remark")
    assert (copy / "notes.txt").read_text() == "my notes"


def test_merge_keeps_the_findings_that_it_takes_for_one_bug(lockstep):
    campaign = ["fuzz", *stub("raising"), "--programs", 2, "--no-shrink"]
    for shard in range(2):
        lockstep(*campaign, "--shard", f"{shard}/2", "--out", shard, status=1)
    lockstep("merge", 0, 1, "--out", "merged", status=1)
    ids = [lockstep.summary(str(shard))["findings"][0]["id"] for shard in range(2)]
    assert len(lockstep.summary("merged")["findings"]) == 1
    assert {path.name for path in (lockstep.folder / "merged/findings").iterdir()} == set(ids)
    assert lockstep.summary("merged")["variants"] == {ids[0]: [ids[1]]}


def test_shrinking_in_place_keeps_the_original_and_the_mode(lockstep, bug):
    original = bug.read_text()
    bug.chmod(0o600)
    assert "bug.txtpb.orig" in lockstep("shrink", bug, *FAULTY, "-o", bug)
    assert len(bug.read_text()) < len(original)
    assert stat.S_IMODE(bug.stat().st_mode) == 0o600
    assert (lockstep.folder / "bug.txtpb.orig").read_text() == original


def test_o_writes_through_a_link_and_keeps_what_was_no_program(lockstep, bug):
    notes = lockstep.write("elsewhere/notes.md", "mine")
    (lockstep.folder / "link").symlink_to("elsewhere/notes.md")
    for _ in range(2):
        lockstep("shrink", bug, *FAULTY, "-o", "link")
    assert (lockstep.folder / "link").is_symlink()
    lockstep("replay", notes, *FAULTY, status=1)
    assert [path.read_text() for path in notes.parent.glob("*.orig*")] == ["mine"]


@pytest.mark.parametrize("into", ["pipe", "file"])
@pytest.mark.parametrize("name", ["-", "link"])
def test_o_writes_standard_output_once(lockstep, bug, name, into):
    lockstep("shrink", bug, *FAULTY, "-o", "small.txtpb")
    (lockstep.folder / "link").symlink_to("/proc/self/fd/1")
    with open(lockstep.folder / "captured", "w+") as file:
        stdout = file if into == "file" else subprocess.PIPE
        piped, _ = lockstep.start("shrink", bug, *FAULTY, "-o", name, stdout=stdout).communicate()
        file.seek(0)
        assert (piped or file.read()) == (lockstep.folder / "small.txtpb").read_text()


def test_o_writes_a_named_pipe_once(lockstep, bug):
    lockstep("shrink", bug, *FAULTY, "-o", "small.txtpb")
    os.mkfifo(lockstep.folder / "pipe")
    reader = lockstep.start("pipe", binary="cat")
    writer = lockstep.start("shrink", bug, *FAULTY, "-o", "pipe")
    assert reader.communicate(timeout=60)[0] == (lockstep.folder / "small.txtpb").read_text()
    assert writer.wait(timeout=60) == 0


@pytest.mark.parametrize("name", ["tmp", "new/", ""])
def test_o_refuses_a_folder_before_any_work(lockstep, name):
    printed = lockstep("shrink", SOUND_PROGRAM, "--target", "exec:false", "-o", name, status=2)
    assert "is a folder" in printed or "the path is empty" in printed
    assert not (lockstep.folder / "new").exists()


def test_generate_shares_a_folder_only_with_itself(lockstep):
    for shard in ["0/2", "1/2", "0/1"]:
        lockstep("generate", "--programs", 4, "--shard", shard, "--out", "programs")
    first = lockstep.folder / "programs/000000.txtpb"
    append(first, "# my remark\n")
    before = contents(first.parent)
    lockstep("generate", "--programs", 4, "--out", "programs")
    lockstep("generate", "--programs", 2, "--seed", 2, "--out", "programs", status=2)
    assert contents(first.parent) == before

    mine = lockstep.write("mine/000003.txtpb", "mine")
    assert "000003.txtpb" in lockstep("generate", "--programs", 4, "--out", "mine", status=2)
    assert contents(mine.parent) == {mine: b"mine"}


def test_accepting_again_keeps_edits(lockstep, finding):
    lockstep("accept", finding, "--corpus", "known", "--note", "first")
    entry = lockstep.folder / "known" / finding.name
    files = [entry / name for name in ["program.txtpb", "finding.txtpb", "repro.py"]]
    for path in files:
        append(path, "# my remark\n")
    lockstep("accept", "found", "--corpus", "known", "--link", "https://example.com/1")
    assert all(path.read_text().endswith("# my remark\n") for path in files)
    assert 'note: "first"\nlink: "https://example.com/1"' in files[1].read_text()


def test_accept_leaves_another_devices_entry_alone(lockstep, finding):
    lockstep("accept", finding, "--corpus", "known")
    before = contents(lockstep.folder / "known")
    record = finding / "finding.txtpb"
    record.write_text(record.read_text().replace('device: "', 'device: "other-'))
    for _ in range(2):
        assert f"{finding.name}-2" in lockstep("accept", finding, "--corpus", "known")
    assert before.items() < contents(lockstep.folder / "known").items()
    assert len(list((lockstep.folder / "known").iterdir())) == 2


def test_write_expected_keeps_comments(lockstep, bug):
    text = '# Ours.\nformat_version: 1\n# Why.\nfailures { target: "t" case: "c" reason: "r" }\n'
    expected = lockstep.write("expected.txtpb", text)
    lockstep("conform", bug, *FAULTY, "--write-expected", expected, status=1)
    assert [line for line in expected.read_text().splitlines() if "#" in line] == [
        "# Ours.",
        "# Why.",
    ]
    lockstep("conform", bug, *FAULTY, "--expected", expected)


@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_an_unreadable_folder_is_an_error(lockstep, finding, mode):
    shutil.copytree(finding, lockstep.folder / "tree/closed/bug")
    shutil.copy(SOUND_PROGRAM, lockstep.folder / "tree")
    (lockstep.folder / "tree/closed").chmod(mode)
    for command in [
        ["replay", "tree"],
        ["fuzz", "--programs", 1, "--corpus", "tree/closed"],
        ["fuzz", "--programs", 1, "--corpus", "tree"],
    ]:
        printed = lockstep(*command, *FAULTY, status=2, preexec_fn=without_roots_rights)
        assert "tree/closed: Permission denied" in printed


def test_a_file_is_no_corpus(lockstep):
    printed = lockstep("fuzz", *QUICK, "--programs", 1, "--corpus", SOUND_PROGRAM, status=2)
    assert "Not a directory" in printed


def test_replay_takes_every_spelling_and_counts_the_rest(lockstep):
    for name in ["a.txtpb", "b.TXTPB", "c.textproto", "d.pbtxt", "e.txt"]:
        lockstep.write(f"tree/{name}", SOUND_PROGRAM.read_text())
    printed = lockstep("replay", "tree", *QUICK[:2])
    assert "4 programs: 4 agree" in printed
    assert "Left out 1 file under tree" in printed
