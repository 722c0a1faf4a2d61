"""False alarms and planted faults of `lockstep check` on real architectures.

    accuracy.py clean|faults|smallest --python PYTHON [--models bert,vit] [--dtypes float32]

PYTHON needs transformers and timm. Set TORCHINDUCTOR_CACHE_DIR to keep the compiled kernels.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
MODELS = "bert,gpt2,llama,mixtral,t5,vit,convnext,resnet18,distilgpt2"
HAVE_MASKS = ("bert", "gpt2", "llama", "mixtral", "distilgpt2")
ERRORS = {
    "float32": ["1e-2", "1e-3", "1e-4", "1e-5", "1e-6"],
    "bfloat16": ["0.2", "0.1", "0.05", "0.02", "0.01", "0.005"],
    "float16": ["0.05", "0.02", "0.01", "0.005", "0.002", "0.001", "0.0005"],
}


def check(args, model, dtype, *more):
    with tempfile.TemporaryDirectory() as out:
        command = [args.binary, "check", HERE / "steps.py", "--python", args.python, "--no-shrink"]
        command += ["--out", out, "--", model, dtype, "--backend", args.backend, *more]
        run = subprocess.run(command, capture_output=True, text=True)
        if run.returncode not in (0, 1, 4):
            raise SystemExit(run.stdout + run.stderr)
        summary = json.loads(Path(out, "summary.json").read_text())
    case, calls = summary["cases"][0], summary["calls"]
    where = [f"{f['module']} {','.join(f['op_names'])}" for f in summary["findings"]]
    cells = [model, dtype, *more[1:2], case["verdict"], *where]
    cells += [f"{calls['compared']}+{calls['backward_passes']}", f"{summary['cpu_seconds']:.0f} s"]
    print(" | ".join(cells), flush=True)
    if args.verbose:
        print(run.stdout, flush=True)
    return case["verdict"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["clean", "faults", "smallest"])
    parser.add_argument("--python", required=True)
    parser.add_argument("--binary", default=HERE.parents[2] / "build/lockstep")
    parser.add_argument("--models", default=MODELS)
    parser.add_argument("--dtypes", default="float32,bfloat16")
    parser.add_argument("--backend", default="inductor")
    parser.add_argument("--verbose", action="store_true")
    args = parser.parse_args()
    for model in args.models.split(","):
        for dtype in args.dtypes.split(","):
            if args.what == "clean":
                check(args, model, dtype)
            elif args.what == "faults":
                half = ["sign", "mask"] if model in HAVE_MASKS else ["sign"]
                for fault in ["0.05"] if dtype == "float32" else half:
                    check(args, model, dtype, "--fault", fault, "--seeds", "1")
            else:
                for fault in ERRORS[dtype]:
                    if check(args, model, dtype, "--fault", fault, "--seeds", "1") != "diverged":
                        break


if __name__ == "__main__":
    main()
