"""The shapes that take loops of their own on the CPU."""

import pytest

from tests.support import cases, harness

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("ratio", "bins"), [(0, 5), (1, 4), (1, 37), (2, 9)])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_crops_of_a_few_channels_are_the_references(channels, ratio, bins, dtype):
    case = cases.get("roi_align", "large0")
    narrow = case.with_maps(case.maps[..., :channels])
    harness.check(narrow.replace(output_size=(3, bins), sampling_ratio=ratio, mode="avg"), dtype)


@pytest.mark.parametrize("variant", ["roi_pool", "roi_align-max"])
def test_maxima_of_bins_that_span_several_tiles_are_the_references(variant):
    harness.check(cases.get(variant, "large1").replace(output_size=(1, 2)))
