import runpy

from driver import ROOT


def test_the_page_of_findings_lists_todays_corpus():
    tabulate = runpy.run_path(str(ROOT / "tests/bench/hunt/tabulate.py"))
    assert all(entries[0]["note"] for entries in tabulate["causes"]()), "an entry has no cause"
    assert tabulate["PAGE"].read_text() == tabulate["page"](), "run tests/bench/hunt/tabulate.py"
