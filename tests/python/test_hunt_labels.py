import json

from driver import ROOT

CAUSES = json.loads((ROOT / "tests/bench/hunt/causes.json").read_text())


def test_each_labelled_finding_has_one_cause_an_entry_and_a_row():
    page = (ROOT / "docs/findings.md").read_text()
    findings = [name for cause in CAUSES for name in cause["findings"]]
    assert len(findings) == len(set(findings)) > 0
    for name in findings:
        assert (ROOT / "corpus/entries" / name / "repro.py").exists()
        assert f"corpus/entries/{name}/" in page
