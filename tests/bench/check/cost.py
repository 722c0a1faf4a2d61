"""The time and memory of `lockstep check` on three training steps of distilgpt2, as ratios.

    cost.py --python PYTHON

PYTHON needs transformers. First runs fill Inductor's cache, since a cold compile would flatter us.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
SCRIPT = """
import torch, transformers

torch.manual_seed(0)
model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2").train()
compiled = torch.compile(model)
optimizer = torch.optim.AdamW(model.parameters(), lr=5e-5)
for step in range(3):
    tokens = torch.randint(50257, (4, 64))
    compiled(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
"""


def measure(name, command):
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} ended with status {os.waitstatus_to_exitcode(status)}")
    figures = usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 2**20
    print("{}: {:.0f} CPU s, {:.0f} s, {:.2f} GiB".format(name, *figures), flush=True)
    return figures


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--python", required=True)
    parser.add_argument("--binary", default=HERE.parents[2] / "build/lockstep")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "train.py")
        script.write_text(SCRIPT)
        check = [args.binary, "check", script, "--python", args.python, "--out", f"{folder}/out"]
        alone = [args.python, script]
        measure("alone, to fill the cache", alone)
        measure("check, to fill the cache", check)
        ratios = [a / b for a, b in zip(measure("check", check), measure("alone", alone))]
    print("{:.2f}x CPU time, {:.2f}x time, {:.2f}x memory".format(*ratios))


if __name__ == "__main__":
    main()
