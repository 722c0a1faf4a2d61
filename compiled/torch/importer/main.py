"""Answers the requests of importer.cc, one JSON object a line."""

import importlib
import json
import os
import sys
import warnings
from pathlib import Path


def main() -> None:
    # The imported file may print and read; the protocol keeps the original streams.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True

    # Off the path again at once, so that none of our modules hides one of the user's.
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    session = importlib.import_module("importer.session").Session()
    del sys.path[0]

    for line in requests:
        print(json.dumps(session.answer(json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
