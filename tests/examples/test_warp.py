"""The example that recovers a warp."""

import re
from pathlib import Path

import pytest
from PIL import Image

from tests.support.processes import start_python


@pytest.mark.extended
def test_it_recovers_the_flow_and_draws_it(tmp_path):
    script = Path(__file__).parents[2] / "examples/warp.py"
    process = start_python(str(script), "--output", str(tmp_path / "warp.jpg"))
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    before, after = map(float, re.search(r"from (\S+) to (\S+) pixels", output).groups())
    assert after < 0.3 < 5 < before
    assert Image.open(tmp_path / "warp.jpg").width == 1024
