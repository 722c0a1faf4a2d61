import re

from driver import ROOT


def test_each_silent_bug_of_pytorch_has_a_row_and_each_row_an_entry():
    linked = set(re.findall(r"corpus/entries/([\w-]+)/", (ROOT / "docs/findings.md").read_text()))
    entries = {
        path.parent.name: path.read_text() for path in ROOT.glob("corpus/entries/*/finding.txtpb")
    }
    assert linked <= entries.keys()
    for name, text in entries.items():
        is_silent = not re.search('(?m)^kind: "(error|crash|hang)"', text)
        if is_silent and 'compiler: "torch"' in text and 'device: "cpu"' in text:
            assert name in linked
