"""Runs a GitHub workflow of this repository on this machine, job by job and step by step.

    python3 tests/workflows/run_steps.py .github/workflows/nightly.yml --input time=20s

It needs PyYAML. Steps install packages, so use a fresh root file system. Every job gets the
checkout with its untracked files removed, bar the ignored ones. Caches are always empty, and
artifacts are folders. `--only shard=0` runs a part of a matrix, whose other jobs count as lost.
"""

import argparse
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]


def evaluate(expression, values):
    """The few operators that our workflows use, all of which Python has under other names."""
    code = expression.replace("&&", " and ").replace("||", " or ")
    code = re.sub(r"!(?!=)", " not ", code)
    code = re.sub(
        r"'[^']*'|\b([a-z]+(?:\.[\w-]+)+)",
        lambda found: repr(values.get(found[1], "")) if found[1] else found[0],
        code,
    )
    functions = {"cancelled": lambda: False, "hashFiles": lambda name: "hash" * Path(name).exists()}
    return eval(code.strip(), functions)


def expand(text, values):
    text = str(text).lower() if isinstance(text, bool) else str(text)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(evaluate(found[1], values)), text)


def prefixed(prefix, entries, values):
    return {f"{prefix}.{key}": expand(value, values) for key, value in (entries or {}).items()}


def combinations(job):
    matrix = dict(job.get("strategy", {}).get("matrix", {}))
    extras = matrix.pop("include", [])
    for picked in itertools.product(*matrix.values()):
        combination = dict(zip(matrix, picked))
        for extra in extras:
            if all(combination[key] == extra[key] for key in matrix if key in extra):
                combination.update(extra)
        yield combination


class Runner:
    def __init__(self, scratch):
        self.scratch = scratch
        self.artifacts = scratch / "artifacts"
        self.artifacts.mkdir()

    def shell(self, step, values):
        values = {**values, **prefixed("env", step.get("env"), values)}
        environment = {
            **os.environ,
            **{key[4:]: value for key, value in values.items() if key.startswith("env.")},
            "GITHUB_OUTPUT": str(self.scratch / "output"),
            "GITHUB_STEP_SUMMARY": str(self.scratch / "summary.md"),
            "GITHUB_WORKSPACE": str(ROOT),
            "RUNNER_TEMP": str(self.scratch),
        }
        command = ["bash", "-eo", "pipefail", "-c", expand(step["run"], values)]
        return subprocess.run(command, env=environment).returncode == 0

    def action(self, step, values):
        name, given = step["uses"].split("@")[0], prefixed("inputs", step.get("with"), values)
        if name.startswith("./"):
            action = yaml.safe_load((ROOT / name / "action.yml").read_text())
            defaults = {key: spec["default"] for key, spec in action.get("inputs", {}).items()}
            inner = {**values, **prefixed("inputs", defaults, values), **given}
            inner["env.GITHUB_ACTION_PATH"] = str(ROOT / name)
            return self.steps(action["runs"]["steps"], inner)
        if name == "actions/upload-artifact":
            path, artifact = Path(given["inputs.path"].split()[0]), given["inputs.name"]
            if path.is_dir():
                shutil.copytree(path, self.artifacts / artifact)
            elif path.exists():
                (self.artifacts / artifact).mkdir()
                shutil.copyfile(path, self.artifacts / artifact / path.name)
        elif name == "actions/download-artifact":
            shutil.copytree(self.artifacts, ROOT, dirs_exist_ok=True)
        elif not name.startswith(("actions/checkout", "actions/cache")):
            raise SystemExit(f"there is no stand-in for {name}")
        return True

    def steps(self, steps, values):
        passed = True
        for step in steps:
            if expand(step["if"], values) == "True" if "if" in step else passed:
                print(f"--- {step.get('name') or step.get('uses') or step['run']}", flush=True)
                passed &= self.shell(step, values) if "run" in step else self.action(step, values)
        return passed

    def job(self, job, values):
        subprocess.run(["git", "clean", "-fdq"], check=True)
        shutil.rmtree("lockstep-out", ignore_errors=True)
        return self.steps(job["steps"], values)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workflow", type=Path)
    for option in ("--input", "--only", "--env"):
        parser.add_argument(option, action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--skip", action="append", default=[], metavar="JOB")
    options = parser.parse_args()
    workflow = yaml.safe_load(options.workflow.read_text())
    os.chdir(ROOT)
    if subprocess.check_output(["git", "status", "--porcelain"]):
        raise SystemExit("the checkout has changes, which the jobs would remove")

    def pairs(words):
        return dict(word.split("=", 1) for word in words)

    values = {"github.run_number": "1", **prefixed("inputs", pairs(options.input), {})}
    values |= prefixed("env", workflow.get("env", {}) | pairs(options.env), values)
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(Path(scratch))
        for name, job in workflow["jobs"].items():
            if name in options.skip:
                continue
            passed = "if" in job or results.get(job.get("needs"), True)
            for matrix in combinations(job) if passed else ():
                print(f"=== {name} {matrix or ''}", flush=True)
                wanted = all(str(matrix.get(k, v)) == v for k, v in pairs(options.only).items())
                passed &= wanted and runner.job(job, values | prefixed("matrix", matrix, {}))
            results[name] = passed
            values[f"needs.{name}.result"] = "success" if passed else "failure"
        if (runner.scratch / "summary.md").exists():
            print((runner.scratch / "summary.md").read_text())
    subprocess.run(["git", "clean", "-fdq"], check=True)
    print(f"Passed: {results}")
    return int(not all(results.values()))


if __name__ == "__main__":
    sys.exit(main())
