"""Which results the worker reports as sharing memory."""

import torch
from lockstep.worker.tensor_messages import StorageNumbers


def test_results_share_memory_only_where_they_have_an_element_in_common():
    given, buffer = torch.zeros(4), torch.zeros(3, 4)
    numbers = StorageNumbers([given])
    results = [buffer[:, :2], buffer[:, 2:], buffer[1], buffer[:, :1].expand(3, 5), given[2:]]
    assert [numbers.of(result) for result in results] == [1, None, 1, 1, 0]
