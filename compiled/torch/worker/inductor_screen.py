"""Settings that make Inductor cheaper to fuzz. Findings are confirmed without them."""


def compile_cheaply() -> None:
    pass
