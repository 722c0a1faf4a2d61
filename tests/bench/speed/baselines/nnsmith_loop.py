"""nnsmith_loop.py PROGRAMS: has NNSmith make ten-op models and run them eagerly.

These are the steps of its fuzzer before it compiles. It compares no gradients.
"""

import sys

from nnsmith.graph_gen import model_gen
from nnsmith.materialize import Model
from nnsmith.narrow_spec import auto_opset
from nnsmith.util import set_seed
from timing import time_warm_loop

WARM_UP = 5
# As in the `dense` profile. NNSmith's default is 65,536.
MOST_ELEMENTS = 256


def main() -> None:
    model_type = Model.init("torch", backend_target="cpu")
    model_type.add_seed_setter()
    opset = auto_opset(model_type)

    def generate_and_run(seed: int) -> None:
        set_seed(seed)
        generator = model_gen(
            opset=opset,
            method="symbolic-cinit",
            seed=seed,
            max_nodes=10,
            max_elem_per_tensor=MOST_ELEMENTS,
        )
        model = model_type.from_gir(generator.make_concrete())
        model.refine_weights()
        model.make_oracle()

    time_warm_loop(generate_and_run, range(WARM_UP + int(sys.argv[1])), WARM_UP)


if __name__ == "__main__":
    main()
