"""Inductor's Triton kernels on sim. These need PyPI's CUDA build of PyTorch, and no GPU."""

from driver import ROOT

ON_SIM = ["--target", "torch:inductor", "--device", "sim"]
TRITON = ROOT / "tests/gpu/triton"


def program(ops, *inputs, data="seed: 1", dtype="FLOAT32", options=""):
    """Of inputs x0, x1, ... with these sizes. Its result is y."""
    text = 'format_version: 1 outputs: "y" ' + ops + f" options {{ {options} }}"
    call = ""
    for i, sizes in enumerate(inputs):
        size = sizes[0] * (sizes[1] if sizes[1:] else 1)
        text += f' inputs {{ name: "x{i}" }}'
        call += f' storages {{ name: "s{i}" dtype: {dtype} size: {size} data {{ {data} }} }}'
        call += f' bindings {{ input: "x{i}" storage: "s{i}" sizes: {sizes} }}'
    return f"{text} calls {{ {call} }}"


def op(out, name, *args):
    spelt = [f'ref: "{arg}"' if arg.isalnum() else arg for arg in args]
    result = f'out: "{out}"' if out else ""
    return f'ops {{ {result} op: "{name}" {" ".join(f"args {{ {arg} }}" for arg in spelt)} }} '


def replayed(lockstep, programs, *options, status=1):
    """What `replay` prints of each."""
    files = [lockstep.write(f"{name}.txtpb", text).name for name, text in programs.items()]
    printed = lockstep("replay", *files, *ON_SIM, "--jobs", 1, *options, status=status)
    starts = [printed.index(f"{file}: ") for file in files] + [printed.rindex(" programs: ")]
    return {name: printed[a:b] for name, a, b in zip(programs, starts, starts[1:])}


def test_planted_faults_are_found(lockstep):
    lockstep.environment["PLANT"] = (
        "dropped-mask:sin missing-barrier:amax wrong-stride:amin half-accumulator:sum "
        "short-mask:cos unknown-instruction:tanh"
    )
    rows = 'name: "dim" ints: [1]'
    found = replayed(
        lockstep,
        {
            "mask": program(op("y", "sin", "x0"), [1000]),
            "barrier": program(op("y", "amax", "x0", rows), [2, 1000]),
            "stride": program(op("y", "amin", "x0", rows), [9, 10]),
            "half": program(op("y", "sum", "x0", rows), [100, 60], dtype="FLOAT16"),
            "unwritten": program(op("v", "cos", "x0") + op("y", "matmul", "v", "v"), [10, 10]),
            "unknown": program(op("y", "tanh", "x0"), [10]),
        },
        *("--preload", TRITON / "plant.py", "--out", "out"),
    )
    assert "out-of-bounds write" in found["mask"] and "kernel triton_poi_fused_sin" in found["mask"]
    assert "a race changes the result" in found["barrier"] and "shared variable" in found["barrier"]
    for name in "stride", "half", "unwritten":
        assert "Wrong value at inductor" in found[name]
    assert "unsupported" in found["unknown"] and "the instruction pmevent" in found["unknown"]

    # Its kernel has two candidates, and a GPU might choose the other.
    scripts = [path.read_text() for path in lockstep.folder.glob("out/findings/*/repro.py")]
    assert any("poi_fused_sin" in text and "pin_autotuner(candidate=0)" in text for text in scripts)


def test_bugs_that_need_a_gpu_show(lockstep):
    transposed = op("t", "transpose", "x0", "int: 0", "int: 1") + op("y", "mul", "t", "float: 1")
    whole = op("y", "div", "x0", "x1", 'name: "rounding_mode" str: "trunc"')
    found = replayed(
        lockstep,
        {
            "race": program(transposed + op("", "copy_", "x0", "y"), [40, 40]),
            "quotient": program(whole, [2], [2], data="reals: [41, 1]"),
            "result": program(op("y", "logsigmoid", "x0"), [2], data="reals: [90, 95]"),
            "operand": program(op("y", "floor", "x0"), [2], data="reals: [-1e-40, 2]"),
        },
        *("--out", "out"),
    )
    assert "a race changes the result" in found["race"]
    assert "Wrong value at inductor" in found["quotient"]
    for name in "result", "operand":
        assert "Flushed subnormal at inductor" in found[name]

    # On a GPU no kernel raises, so each script must look at the results.
    scripts = sorted(lockstep.folder.glob("out/findings/*/repro.py"))
    assert len(scripts) == 4
    assert all("assert" in script.read_text() for script in scripts)
    assert "compute-sanitizer" in scripts[0].read_text()
    assert "pin_autotuner" not in scripts[-1].read_text()


def test_a_norm_in_evaluation_saves_what_it_would_on_a_gpu(lockstep):
    operands = " ".join(f'items {{ ref: "{name}" }}' for name in ("x0", "x1", "x1", "x1", "x1"))
    numbers = "items { bool: false } items { float: 0.1 } items { float: 0.5 }"
    norm = op("v", "opaque", 'str: "native_batch_norm"', f"list {{ {operands} {numbers} }}")
    norm = norm.replace('out: "v"', 'out: ["v", "mean", "y"]')
    file = lockstep.write("p.txtpb", program(norm, [2, 3], [3], data="reals: [1, 2]"))
    # The CPU, which is the judge, saves nothing. That is no fault of the compiler.
    printed = lockstep("replay", file, *ON_SIM, status=4)
    assert "output y has shape [3]" in printed and "went wrong upstream" in printed


def test_a_campaign_draws_configurations_and_says_sim(lockstep):
    lockstep.environment["PLANT"] = "wrong-stride"
    profile = lockstep.write("profile.txtpb", 'base: "dense" chances { compile_options: 0.01 }')
    options = [
        "--profile",
        profile,
        "--programs",
        4,
        "--jobs",
        1,
        "--no-shrink",
        "--corpus",
        "none",
    ]
    printed = lockstep("fuzz", *ON_SIM, *options, "--preload", TRITON / "plant.py", status=1)
    assert "No GPU was used" in printed and "--device sim" in printed
    assert lockstep.summary()["device"] == "sim"
    scripts = [
        path.read_text() for path in lockstep.folder.glob("lockstep-out/findings/*/repro.py")
    ]
    assert all('device="cuda"' in text and "import lockstep" not in text for text in scripts)
    assert any("pin_autotuner(candidate=" in text and "candidate=0" not in text for text in scripts)


def test_check_agrees_on_each_kind_of_kernel(lockstep):
    printed = lockstep("check", TRITON / "kernels.py", "--device", "sim", "--", "results.pt")
    assert "agree on torch:inductor" in printed and "(sim)" in printed
    assert "Compared 8 of 8 compiled calls and 2 backward passes" in printed


def test_show_prints_the_chosen_kernel(lockstep):
    settings = 'config { name: "inductor.max_autotune" bool: true } '
    settings += 'config { name: "autotuner.candidate" int: 7 }'
    product = op("y", "matmul", "x0", "x1")
    file = lockstep.write(
        "p.txtpb", program(product, [64, 200], [200, 72], dtype="FLOAT16", options=settings)
    )
    assert "tl.dot(" in lockstep("show", file, "--as", "triton")
    ptx = lockstep("show", file, "--as", "ptx", "--target", "torch:inductor")
    assert "wgmma.mma_async" in ptx and "cp.async" in ptx


def test_a_pytorch_without_triton_is_told_what_to_install(lockstep):
    lockstep.write("site/sitecustomize.py", "import sys\nsys.modules['triton'] = None\n")
    lockstep.environment["PYTHONPATH"] = str(lockstep.folder / "site")
    script = lockstep.write("script.py", "import torch\n")
    for command in ["check", script], ["fuzz", "--programs", 1]:
        printed = lockstep(*command, *ON_SIM, status=3)
        assert "pip install torch" in printed
