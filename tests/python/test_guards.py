"""Small files that ask for much cannot take the harness's memory or time."""

import resource
import signal
from pathlib import Path

import pytest
from driver import QUICK, stub, wait_until

LONG_TAPE = """
inputs { name: "x" }
ops { out: "a" op: "tanh" args { ref: "x" } }
ops { out: "b" op: "cos" args { ref: "a" } }
ops { out: "y" op: "mean" args { ref: "b" } }
outputs: "y"
calls {
  storages { name: "s" dtype: FLOAT64 size: 4000000 data { seed: 7 } }
  bindings { input: "x" storage: "s" sizes: [2000, 2000] requires_grad: true }
}
"""
LARGE = 'ops { out: "y" op: "zeros" args { ints: [2000, 2000] } }\n'


def products(size, calls):
    return (
        f'ops {{ out: "a" op: "ones" args {{ ints: [{size}, {size}] }} }}\n'
        'ops { out: "b" op: "mm" args { ref: "a" } args { ref: "a" } }\n'
        'ops { out: "y" op: "mean" args { ref: "b" } }\n'
        'outputs: "y"\n' + "calls {}\n" * calls
    )


def under_a_cap(megabytes=1500, cpu_seconds=20):
    def set_limits():
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))

    return set_limits


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (LONG_TAPE, "limit on memory"),
        (LARGE + 'outputs: "y"\n' + "calls {}\n" * 60, "limit on"),
        (LARGE + 'outputs: "y"\n' * 60 + "calls {}", "limit on"),
        (products(600, calls=60), "limit on work"),
        (products(3000, calls=1), "elements"),
    ],
    ids=["tape", "calls", "outputs", "work", "elements"],
)
def test_a_program_past_the_budget_is_too_large(lockstep, text, limit):
    program = lockstep.write("large.txtpb", text)
    command = ["replay", program, *stub("unsupported"), "--out", "out"]
    assert limit in lockstep(*command, status=4, preexec_fn=under_a_cap())
    verdicts = lockstep.summary("out")["verdicts"]
    assert (verdicts["too_large"], verdicts["invalid"]) == (1, 0)


def test_a_machine_with_less_memory_gets_a_message(lockstep):
    command = ["replay", lockstep.write("large.txtpb", LONG_TAPE), *stub("unsupported")]
    assert "out of memory" in lockstep(*command, status=3, preexec_fn=under_a_cap(megabytes=200))


def test_shrink_takes_a_program_past_any_limit(lockstep):
    program = lockstep.write("large.txtpb", products(700, calls=1))
    printed = lockstep("shrink", program, *stub("raising"), "-o", "small.txtpb")
    assert "too large to run" in printed
    lockstep("replay", "small.txtpb", *stub("raising"), status=1)


def cpu_ticks(process):
    return int(Path(f"/proc/{process.pid}/stat").read_text().split()[13])


def test_ctrl_c_reaches_into_the_reference(lockstep):
    program = lockstep.write("slow.txtpb", products(620, calls=1))
    process = lockstep.start("replay", program, *QUICK[:2], preexec_fn=under_a_cap(cpu_seconds=2))
    wait_until(lambda: cpu_ticks(process) > 50)
    process.send_signal(signal.SIGINT)
    assert "has not finished" in process.communicate()[0]
    assert process.returncode == 3


def test_time_reaches_into_the_reference(lockstep):
    program = lockstep.write("slow.txtpb", products(620, calls=1))
    command = ["shrink", program, *stub("raising"), "--time", "0.1s", "-o", "small.txtpb"]
    assert "--time ran out" in lockstep(*command, status=3, preexec_fn=under_a_cap(cpu_seconds=3))


def test_time_ends_triage_and_the_hit_is_kept(lockstep):
    process = lockstep.start("fuzz", *stub("slow-to-confirm"), "--time", "1s", "--no-shrink")
    assert process.wait(timeout=90) == 1
    summary = lockstep.summary()
    assert summary["finished"]
    assert "cut short" in summary["findings"][0]["note"]
