"""Runs docs/migration.md. migration/record.py stored what the other libraries' calls gave."""

import functools
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tf_roiops
from tests.peers.migration import inputs, page
from tests.support.maps import gradient
from tf_roiops import porting

pytestmark = pytest.mark.usefixtures("cpu")

TEXT = page.PAGE.read_text()
ROWS = list(page.rows())
PEERS = sorted({row.peer for row in ROWS})


def recording(peer):
    with np.load(Path(__file__).parent / "migration" / f"{peer}.npz") as file:
        return dict(file)


def run(call):
    ops = {
        name: functools.partial(getattr(tf_roiops, name), data_format="channels_first")
        for name in tf_roiops.__all__
        if "roi" in name or "deform" in name or name == "interpolate"
    }
    names = {**ops, "conv_kernel": porting.conv_kernel, "grad": gradient, "np": np}
    return np.stack([eval(call, {**names, **inputs.names(np.asarray, r)}) for r in inputs.RATIOS])


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: f"{row.peer}-{row.theirs}")


@each([row for row in ROWS if not row.values])
def test_our_call_reproduces_theirs(row):
    expected, got = recording(row.peer)[row.theirs], run(row.ours)
    assert got.shape == expected.shape and expected.any()
    assert_allclose(got, expected, rtol=0, atol=2e-5 * np.abs(expected).max(), equal_nan=False)


@each([row for row in ROWS if row.values])
def test_a_difference_is_what_the_page_says(row):
    theirs, ours = row.values
    assert theirs != ours
    assert_allclose(recording(row.peer)[row.theirs], theirs, rtol=1e-5)
    assert_allclose(run(row.ours), ours, rtol=1e-5)


@pytest.mark.parametrize("peer", PEERS)
def test_the_page_names_the_version_that_was_run(peer):
    section = re.search(rf"## From {peer.replace('_', '[ .-]')}\n(.*?)\n## ", TEXT, re.I | re.S)[1]
    assert recording(peer)["version"].item().partition("+")[0] in section


def test_every_recorded_call_is_still_a_row():
    files = (Path(__file__).parent / "migration").glob("*.npz")
    recorded = {(file.stem, call) for file in files for call in recording(file.stem)}
    assert recorded == {(row.peer, call) for row in ROWS for call in (row.theirs, "version")}


@pytest.mark.parametrize("number", range(TEXT.count("```python")))
@pytest.mark.tensorflow
def test_the_code_runs_and_its_assertions_hold(number):
    exec(re.findall(r"```python\n(.*?)```", TEXT, re.S)[number], {})
