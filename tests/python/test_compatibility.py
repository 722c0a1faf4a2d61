"""Files that a released Lockstep stored must open, whole, in this one."""

import json
import shutil

import pytest
from driver import RESULT_KEYS, ROOT

STORED = ROOT / "tests/compatibility"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/programs/*")), ids=lambda path: path.stem)
def test_a_stored_program_loses_nothing_and_runs(lockstep, path):
    def content(text):
        return [line for line in text.splitlines() if not line.startswith("format_version")]

    assert content(lockstep("show", path, "--as", "txtpb")) == content(path.read_text())
    assert ": agree on" in lockstep("replay", path, "--stage", "lower")


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/out")), ids=lambda path: path.parent.name)
def test_a_stored_output_folder_reports_and_replays(lockstep, stored):
    out = shutil.copytree(stored, lockstep.folder / "out")
    before = json.loads((out / "summary.json").read_text())
    (out / "summary.json").unlink()
    before["verdicts"] = {"inconclusive": 0, "too_large": 0, "screened": 0} | before["verdicts"]
    lockstep("report", out, status=1)
    now = lockstep.results("out")
    for finding, old in zip(now["findings"], before["findings"], strict=True):
        old.update({key: finding[key] for key in finding.keys() - old.keys()})
    assert now == {key: before[key] for key in RESULT_KEYS}
    lockstep("replay", out, "--inject", "view-write-lost", status=1)
    lockstep("replay", out)
