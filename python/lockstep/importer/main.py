"""Answers the requests of importer.cc, one JSON object a line."""

import json
import os
import sys
import warnings


def main() -> None:
    # The imported file may print and read; the protocol keeps the original streams.
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True

    from .session import Session

    session = Session()
    for line in requests:
        print(json.dumps(session.answer(json.loads(line))), file=replies, flush=True)
