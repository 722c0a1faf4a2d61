"""Makes Inductor write each kind of Triton kernel, for `lockstep check` on sim and on a GPU."""

import torch
import torch.nn.functional as F
from lockstep.script_helpers import pin_autotuner


def normal(*sizes, dtype=torch.float32, grad=False):
    return torch.randn(*sizes, device="cpu").to("cuda", dtype).requires_grad_(grad)


def whole(*sizes, dtype=torch.float32):
    """Small whole numbers, whose products and sums are exact in any order."""
    return torch.randint(-2, 3, sizes, device="cpu").to("cuda", dtype)


def product(a, b):
    return (a @ b).relu()


def cases():
    """The name, the autotuner's candidate, Inductor's options, a function and its arguments."""
    tuned = {"max_autotune": True}
    half, brain = {"dtype": torch.float16}, {"dtype": torch.bfloat16}
    yield "mma", 0, tuned, product, (whole(20, 32, **half), whole(32, 24, **half))
    yield "wgmma", 7, tuned, product, (whole(64, 200, **half), whole(200, 72, **half))
    yield (
        "wgmma transposed",
        7,
        tuned,
        product,
        (whole(208, 64, **brain).T, whole(72, 208, **brain).T),
    )
    yield "welford", 0, {}, lambda x: F.layer_norm(x, (1500,)), (normal(3, 1500, grad=True),)
    rows = torch.randint(9, (40,), device="cpu").cuda()
    yield "atomics", 0, {}, lambda x, i: x[i].cumsum(0), (normal(9, 8, grad=True), rows)
    yield "split scan", 0, {}, lambda x: x.cumsum(0), (whole(20000),)
    yield "sort", 0, {}, lambda x: (x * 3).sort(1).values, (whole(5, 40, **half),)
    yield "tiles", 1, {}, lambda x, y: (x + y.T).sum() + x * y.T, (whole(70, 50), whole(50, 70))


def results():
    torch.manual_seed(0)
    for name, candidate, options, function, arguments in cases():
        torch._dynamo.reset()
        pin_autotuner(candidate)
        result = torch.compile(function, options=options)(*arguments)
        gradients = []
        if result.requires_grad:
            result.backward(whole(*result.shape))
            gradients = [x.grad for x in arguments if x.requires_grad]
        yield name, [tensor.detach().cpu() for tensor in (result, *gradients)]


if __name__ == "__main__":
    import sys

    torch.save(dict(results()), sys.argv[1])
