"""These tests use the binary as a user does, from a folder outside the checkout."""

import pytest
from driver import Lockstep


@pytest.fixture
def lockstep(tmp_path):
    driver = Lockstep(tmp_path)
    yield driver
    driver.end_processes()
