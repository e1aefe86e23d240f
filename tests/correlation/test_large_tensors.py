"""A cost volume of more than 2^31 elements, where a 32-bit index would wrap. Needs about 5 GB."""

import tensorflow as tf

import tf_roiops
from tests.correlation.cases import drawn
from tests.support import harness, large

pytestmark = large.MARKS


def test_the_last_image_of_a_huge_volume_is_written_and_gives_its_gradients():
    case = drawn((1, large.SIZE, large.SIZE, 2), ((4, 3), (4, 3)))
    assert case.output.shape[3] == large.DEPTH
    maps = [large.last_of_many(x) for x in harness.tensors_of(case, "float16").values()]
    with tf.GradientTape() as tape:
        tape.watch(maps)
        volume = tf_roiops.correlation(*maps, **case.options)
    last = volume[-1:].numpy()
    harness.assert_close(last, case.output)
    gradients = tape.gradient(volume, maps, volume)
    for got, expected in zip(gradients, case.result.backward(last).values(), strict=True):
        harness.assert_close(got[-1:], expected)
        assert not got[0].numpy().any()
