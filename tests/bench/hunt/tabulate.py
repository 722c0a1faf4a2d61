#!/usr/bin/env python3
"""Writes the tables of docs/findings.md from the corpus: a row for each model-labelled cause."""

import ast
import re
from collections import Counter, defaultdict
from pathlib import Path

import tomllib

ROOT = Path(__file__).parents[3]
PAGE = ROOT / "docs/findings.md"
START, END = "<!-- tabulate.py: start -->\n", "<!-- tabulate.py: end -->\n"
SEARCHES = tomllib.loads((ROOT / "corpus/searches.toml").read_text())
RELEASE = "2.16.0"
RAISING = ("error", "crash", "hang")


def read(path):
    text = path.read_text()
    fields = defaultdict(str, id=path.parent.name)
    for name, value in re.findall(r'(?m)^(\w+): (".*"|\[.*\])$', text):
        fields[name] = ast.literal_eval(value)
    versions = fields["versions"]
    fields["versions"] = [versions] if isinstance(versions, str) else versions
    fields["device"] = re.search(r'device: "(\w+)"', text)[1]
    return fields


def causes():
    by_note = defaultdict(list)
    for path in sorted(ROOT.glob("corpus/entries/*/finding.txtpb")):
        entry = read(path)
        by_note[entry["compiler"], entry["note"]].append(entry)
    return list(by_note.values())


def section(entries):
    silent = [entry for entry in entries if entry["kind"] not in RAISING]
    if not silent:
        return None
    if silent[0]["compiler"] != "torch":
        return "Silent, in the ONNX exporter, ONNX Runtime and OpenVINO"
    if not any(RELEASE in entry["versions"] for entry in silent):
        return f"Silent, and gone in {RELEASE}"
    if silent[0]["stage"] == "eager":
        return "Silent, in PyTorch eager"
    return "Silent, in PyTorch's compilers"


def search_for(entries):
    return next((SEARCHES[entry["id"]] for entry in entries if entry["id"] in SEARCHES), {})


def tracker(entries):
    search = search_for(entries)
    if not search:
        return ", ".join({f"[Reported]({e['link']})": None for e in entries if e["link"]})
    link = f"[#{search['nearest'].rpartition('/')[2]}]({search['nearest']})"
    lead = {"yes": "", "perhaps": "Perhaps ", "no": "**None found**; nearest is "}
    return lead[search["same"]] + link


def row(entries):
    needs = search_for(entries).get("needs")

    def each(spell):
        return ", ".join(dict.fromkeys(filter(None, map(spell, entries))))

    cells = [
        entries[0]["note"].replace("|", r"\|") + (f" *Needs {needs}.*" if needs else ""),
        each(lambda e: e["culprit"] and f"`{e['culprit']}`"),
        ", ".join(sorted({version for e in entries for version in e["versions"]}))
        + each(lambda e: " on `sim`" * (e["device"] == "sim")),
        tracker(entries),
        each(lambda e: f"[`{e['id']}`](../corpus/entries/{e['id']}/repro.py)"),
    ]
    return f"| {' | '.join(cells)} |\n"


def tables():
    sections, raising = defaultdict(list), Counter()
    for entries in causes():
        if title := section(entries):
            sections[title].append(row(entries))
        elif entries[0]["compiler"] != "torch" or any(RELEASE in e["versions"] for e in entries):
            raising[entries[0]["stage"]] += 1
    text = ""
    for title in sorted(sections, key=lambda t: ("compilers" not in t, "gone" in t, t)):
        text += f"## {title}: {len(sections[title])}\n\n"
        text += (
            "| What goes wrong | Culprit | Seen on | Tracker | Entries |\n|---|---|---|---|---|\n"
        )
        text += "".join(sections[title]) + "\n"
    text += f"## Errors and crashes: {raising.total()}\n\n"
    text += "Most need an exotic program, such as a write inside `scan` under `vmap`. "
    text += "Each entry's `finding.txtpb` has its cause.\n\n| Stage | Causes |\n|---|---|\n"
    return text + "".join(f"| `{stage}` | {n} |\n" for stage, n in raising.most_common())


def page():
    before, rest = PAGE.read_text().split(START)
    return before + START + tables() + END + rest.split(END)[1]


if __name__ == "__main__":
    PAGE.write_text(page())
