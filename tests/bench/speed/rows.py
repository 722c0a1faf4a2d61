"""Each row measures Lockstep and then its baseline."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from table import Line, growth, speedup
from usage import CannotMeasure, measure
from workbench import HERE, PROFILE, ROOT, WARM_UP_PROGRAMS, Workbench, warm_seconds

GENERATION_BENCH = ROOT / "build/tests/generation_bench"
COMPILER_FUZZER = ROOT / "build-guided/compiler_fuzzer"
GUIDED_SECONDS = 15
NNSMITH_PROGRAMS = 200


def generation_seconds(bench: Workbench, profile: object, programs: int) -> float:
    usage = measure(GENERATION_BENCH, profile, programs, bench.seed)
    return 1 / float(usage.find(r"^(\S+) programs a CPU second"))


def generate(bench: Workbench) -> Iterator[Line]:
    ours = generation_seconds(bench, PROFILE, 10 * bench.programs)
    nnsmith = bench.run_baseline(bench.nnsmith_python, "nnsmith_loop.py", NNSMITH_PROGRAMS)
    yield speedup("Generate and run, ms", 1e3 * ours, 1e3 * warm_seconds(nnsmith), 100)


def nvrtc_percent(bench: Workbench) -> float:
    """Of perf's samples, those in NVRTC's own code, without the allocator that it calls."""
    samples = bench.new_folder() / "perf.data"
    bench.fuzz(bench.programs // 4, under=("perf", "record", "--freq=999", "--output", samples))
    report = measure("perf", "report", "--input", samples, "--sort=dso", "--stdio")
    return float(report.find(r"([\d.]+)%\s+libnvrtc\.so"))


def cuda(bench: Workbench) -> Iterator[Line]:
    ours = bench.cuda_check.seconds_each
    yield speedup("Check on cuda, ms", 1e3 * ours, 1e3 * warm_seconds(bench.plain_loop), 100)
    yield Line("  percent inside NVRTC", nvrtc_percent(bench), goal=(">=", 60))


def inductor_checks(bench: Workbench, device: str, tier: str, goal: float) -> Iterator[Line]:
    target = ("--target", "torch:inductor", "--device", device, "--python", bench.python)
    target += ("--tier", tier)
    bench.fuzz(WARM_UP_PROGRAMS, *target)  # Fills the cache that is kept between runs.
    start = bench.fuzz(WARM_UP_PROGRAMS, *target)
    whole = bench.fuzz(WARM_UP_PROGRAMS + bench.torch_programs, *target)
    ours = (whole.usage.cpu_seconds - start.usage.cpu_seconds) / bench.torch_programs
    plain = bench.plain_loop
    yield speedup(f"Inductor, {device}, {tier} tier, s", ours, warm_seconds(plain), goal)
    yield speedup("  all programs with start-up, s", whole.usage.cpu_seconds, plain.cpu_seconds)
    verdicts = whole.summary["verdicts"]
    failed = whole.summary["programs"] - verdicts["agree"] - verdicts["screened"]
    yield Line("  programs that did not pass", failed, int(plain.find(r"^(\d+) raised$")))


def inductor(bench: Workbench) -> Iterator[Line]:
    return inductor_checks(bench, "cpu", "full", 2.5)


def graph(bench: Workbench) -> Iterator[Line]:
    return inductor_checks(bench, "cpu", "graph", 8)


def triton(bench: Workbench) -> Iterator[Line]:
    return inductor_checks(bench, "sim", "full", 2)


def replay(bench: Workbench) -> Iterator[Line]:
    command = ("env", f"XDG_CACHE_HOME={bench.new_folder()}")
    arguments = ("replay", bench.program_files[0], "--target", "torch:inductor")
    first, second = (
        bench.run_lockstep(*arguments, "--python", bench.python, under=command) for _ in range(2)
    )
    yield speedup("A second replay, s", second.cpu_seconds, first.cpu_seconds, 3)


def guided(bench: Workbench) -> Iterator[Line]:
    usage = measure(
        *(COMPILER_FUZZER, f"--profile={PROFILE}", f"--cpu_seconds={GUIDED_SECONDS}"),
        f"-seed={bench.seed}",
        folder=bench.new_folder(),
    )
    runs = sum(int(count) for count in re.findall(r"^ran (\d+)$", usage.output, re.MULTILINE))
    if runs == 0:
        raise CannotMeasure(f"the fuzzer ran no program:\n{usage.output[-2000:]}")
    ours = usage.cpu_seconds / runs
    yield speedup("Guided loop, ms", 1e3 * ours, 1e3 * bench.cuda_check.seconds_each, 20)


def shrink(bench: Workbench) -> Iterator[Line]:
    program, small = HERE / "inputs/thirty_ops.txtpb", bench.new_folder() / "small.txtpb"
    ours = bench.run_lockstep(
        *("shrink", program, "--target", "torch:inductor", "--python", bench.python),
        *("--jobs", 1, "-o", small),
    )
    theirs = bench.run_baseline(bench.python, "torch_minifier.py", bench.as_python(program))
    yield speedup("Shrink on torch:inductor, s", ours.cpu_seconds, theirs.cpu_seconds, 3)
    our_ops = int(ours.find(r"^Shrunk from \d+ ops to (\d+)"))
    their_ops = int(theirs.find(r"^(\d+) ops left$"))
    yield Line("  ops left", our_ops, their_ops, their_ops / our_ops, (">", 1))
    our_elements = sum(map(int, re.findall(r"\bsize: (\d+)", small.read_text())))
    yield Line("  input elements left", our_elements, int(theirs.find(r"^(\d+) elements left$")))


def jobs(bench: Workbench) -> Iterator[Line]:
    one, two = bench.cuda_check.usage, bench.fuzz(bench.programs, jobs=2).usage
    yield speedup("Two jobs, wall s", two.wall_seconds, one.wall_seconds, 1.8)
    yield Line("  cores in use", *(run.cpu_seconds / run.wall_seconds for run in (two, one)))


def scale(bench: Workbench) -> Iterator[Line]:
    # Equal counts, so that the kernel cache is as warm on both sides.
    programs = bench.programs // 6
    usual = bench.fuzz(programs)
    usual_generation = generation_seconds(bench, PROFILE, programs * 4)
    for what in ("ops", "elements"):
        profile = HERE / f"inputs/ten_times_the_{what}.txtpb"
        large = bench.fuzz(programs, profile=profile)
        generation = generation_seconds(bench, profile, programs * 4)
        yield growth(
            f"Ten times the {what}, ms", 1e3 * large.seconds_each, 1e3 * usual.seconds_each, 12
        )
        yield growth("  to generate and run, ms", 1e3 * generation, 1e3 * usual_generation)
        yield growth("  elements compared", large.elements_each, usual.elements_each)
        peaks = large.usage.largest_megabytes, usual.usage.largest_megabytes
        yield growth("  the largest process, MB", *peaks, 12)
        peaks = large.usage.own_megabytes, usual.usage.own_megabytes
        yield Line("  the harness, MB", *peaks, goal=("<", 300))


ROWS: dict[str, Callable[[Workbench], Iterator[Line]]] = {
    row.__name__: row
    for row in (generate, cuda, inductor, graph, triton, replay, guided, shrink, jobs, scale)
}
