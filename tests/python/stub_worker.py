"""Spoils the answers of the `cuda` worker. Its arguments: LOCKSTEP MANNER [BUILD]."""

import json
import subprocess
import sys
import time

lockstep, manner, *rest = sys.argv[1:]
cuda = subprocess.Popen(
    [lockstep, "worker", "--device", "sim"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    text=True,
)


def describe():
    info = {"version": "1", "device": "cpu", "isolates_runs": True}
    if manner == "forward-only":
        info |= {"unsupported": ["gradients"], "caveats": ["Only <b>half</b> of it ran."]}
    if rest:
        info["build"] = rest[0]
    return {"info": info}


def raising(message):
    return {"observation": {"calls": [{"failure": {"message": message}}]}}


def run(request):
    if manner == "unsupported":
        return {"observation": {"outcome": "UNSUPPORTED", "detail": "it takes nothing"}}
    if manner == "refusing":
        return {"error": "it reads nothing", "bad_request": True}
    if manner == "slow-to-confirm" and request.get("clean_state"):
        time.sleep(600)
    if manner == "raising" or (
        manner in ("flaky", "slow-to-confirm") and not request.get("clean_state")
    ):
        return raising("it went wrong")
    print(json.dumps({"run": request | {"stage": "lower"}}), file=cuda.stdin, flush=True)
    reply = json.loads(cuda.stdout.readline())
    if manner in ("no-gradients", "forward-only"):
        for call in reply["observation"].get("calls", []):
            call.pop("gradients", None)
    return reply


for line in sys.stdin:
    message = json.loads(line)
    print(json.dumps(run(message["run"]) if "run" in message else describe()), flush=True)
