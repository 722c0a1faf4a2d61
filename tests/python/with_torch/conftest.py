"""These run in PyTorch's own Python, which test_check.py starts for them."""

import importlib.util

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture
def checker():
    """Sees what the test compiles, as `lockstep check` sees what a script does."""
    import torch._dynamo
    from lockstep.check.checker import Checker
    from lockstep.check.interception import Interception

    torch._dynamo.reset()
    torch.manual_seed(0)
    checker = Checker()
    with checker.undo:
        Interception(checker).install()
        yield checker
