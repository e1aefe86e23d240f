"""A short, seeded run of the fuzzer. `make fuzz` is the long one."""

import subprocess

import pytest

from tests.support.standalone import fuzz

pytestmark = pytest.mark.extended


def test_the_first_inputs_find_nothing(tmp_path):
    command = fuzz.command(tmp_path, "-seed=1", "-runs=1000")
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]
    assert "Done 1000 runs" in result.stderr
