"""The example that trains a flow network."""

import re
from pathlib import Path

import pytest
from PIL import Image

from tests.support.processes import start_python


@pytest.mark.extended
def test_a_short_training_lowers_the_error_and_draws_the_flow(tmp_path):
    script = Path(__file__).parents[2] / "examples/flow.py"
    process = start_python(str(script), "--steps", "60", "--output", str(tmp_path / "flow.jpg"))
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    before, after = map(float, re.search(r"from (\S+) to (\S+) pixels", output).groups())
    assert after < before / 2
    assert Image.open(tmp_path / "flow.jpg").width == 1024
