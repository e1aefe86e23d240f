"""What `interpolate` and its layer promise, beyond the common suites."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.resizing.cases import RULES, UNUSUAL, drawn, with_infinity
from tests.support import harness
from tf_roiops import interpolate
from tf_roiops._core import instruction_sets
from tf_roiops.layers import Interpolate

MAPS = np.arange(2 * 4 * 6 * 3, dtype="float32").reshape(2, 4, 6, 3)


def along_a_row(values, width=None, **options):
    row = np.float32(values).reshape(1, 1, -1, 1)
    return interpolate(row, width and (1, width), **options).numpy().ravel()


@pytest.mark.parametrize(
    ("values", "width", "options", "expected"),
    [
        ([0, 1, 2, 3, 4], 2, {"mode": "nearest"}, [0, 2]),
        ([0, 1, 2, 3, 4], 2, {"mode": "nearest-exact"}, [1, 3]),
        ([0, 1, 2, 3, 10], 2, {"mode": "area"}, [1, 5]),
        ([0, 0, 8, 0], 2, {}, [0, 4]),
        # The weights 3, 3 and 1 lie on the map.
        ([0, 0, 7, 0], 2, {"antialias": True}, [1, 3]),
        # Halfway between pixels, Keys' weights are -3, 19, 19 and -3, over 32.
        ([0, 32, 0, 0], 7, {"mode": "bicubic", "align_corners": True}, [0, 19, 32, 19, 0, -3, 0]),
        # The samples lie 1 / 0.4 = 2.5 pixels apart, and not 6 / 2 = 3.
        ([0, 4, 8, 12, 16, 20], None, {"scale_factor": (1, 0.4)}, [3, 13]),
    ],
)
def test_values_that_can_be_worked_out_by_hand(values, width, options, expected):
    harness.assert_close(along_a_row(values, width, **options), expected)


def test_a_factor_is_not_rounded_to_32_bits(either):
    resize = tf.function(
        lambda maps: interpolate(maps, scale_factor=0.7),
        input_signature=[tf.TensorSpec([None] * 4)],
    )
    assert resize(tf.ones([1, 10, 30, 1])).shape == (1, 7, 21, 1)


@pytest.mark.parametrize("title", UNUSUAL)
def test_unusual_sizes(title):
    for name in instruction_sets.available():
        with instruction_sets.force(name):
            harness.check(UNUSUAL[title])


@pytest.mark.parametrize("title", [x for x, case in UNUSUAL.items() if case.maps.size < 5000])
def test_the_twin_takes_unusual_sizes(title, portable):
    case = UNUSUAL[title]
    harness.check(case, function=harness.with_unknown_sizes(harness.function_of(case)))


@pytest.mark.parametrize(
    ("shape", "size", "dtype"),
    [((1, 64, 64, 35), (256, 256), "float32"), ((3, 256, 352, 1), (1024, 1408), "float16")],
)
def test_a_result_large_enough_to_be_streamed(shape, size, dtype):
    case = drawn(shape, size)
    harness.assert_close(harness.output_of(case, dtype), case.output)


@pytest.mark.parametrize("channels", [1, 20])
@pytest.mark.parametrize("rule", RULES)
def test_an_infinity_reaches_only_the_outputs_that_weigh_it(rule, channels, either):
    case, untouched = with_infinity(rule, channels)
    np.testing.assert_array_equal(np.isfinite(harness.output_of(case)), untouched)


def test_the_nearest_modes_copy_every_value_exactly():
    values = np.float32([-0.0, np.inf, -np.inf, 3e38, 2**24 - 1, np.nan, 1e-30])
    assert along_a_row(values, 14, mode="nearest").tobytes() == values.repeat(2).tobytes()


def test_an_image_has_the_same_bits_in_any_batch():
    maps = np.random.default_rng(0).standard_normal((40, 5, 6, 2), np.float32)
    alone = interpolate(maps[7:8], (9, 4), mode="bicubic")
    np.testing.assert_array_equal(interpolate(maps, (9, 4), mode="bicubic")[7:8], alone)


@pytest.mark.parametrize(
    "size",
    [
        8,
        [8, 8],
        np.array([8, 8]),
        np.int64(8),
        tf.TensorShape([8, 8]),
        tf.constant([8, 8], "int64"),
    ],
    ids=repr,
)
def test_a_size_may_be_written_in_any_way(size):
    np.testing.assert_array_equal(interpolate(MAPS, size), interpolate(MAPS, (8, 8)))


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_size_may_be_that_of_another_tensor(jit_compile):
    @tf.function(
        input_signature=[tf.TensorSpec([None, None, None, 3])] * 2, jit_compile=jit_compile
    )
    def resize(maps, like):
        whole = interpolate(maps, tf.shape(like)[1:3])
        half = interpolate(maps, (tf.shape(like)[1], 5))
        assert half.shape.as_list() == [None, None, 5, 3]
        return whole, half

    for height in 3, 9:
        for got in resize(MAPS, tf.ones([1, height, 5, 3])):
            np.testing.assert_array_equal(got, interpolate(MAPS, (height, 5)))


def test_trilinear_is_bilinear_for_volumes():
    expected = interpolate(MAPS[None], 5)
    assert expected.shape == (1, 5, 5, 5, 3)
    np.testing.assert_array_equal(interpolate(MAPS[None], 5, mode="trilinear"), expected)


@pytest.mark.parametrize(
    ("maps", "options", "message"),
    [
        (MAPS, {}, "either size or scale_factor, got neither"),
        (MAPS, {"size": 2, "scale_factor": 2}, "got both"),
        (MAPS, {"size": (2, 2, 2)}, "size must have 2 numbers"),
        (MAPS, {"size": MAPS.shape}, "batch and channels"),
        (MAPS, {"size": (2, -1)}, "size must not be negative"),
        (MAPS, {"size": (2, None)}, r"tf\.shape"),
        (MAPS, {"size": (2.0, 3.5)}, "size must be an integer"),
        (MAPS, {"size": (1, 2**22 + 1)}, "sides of at most 4194304"),
        (MAPS, {"scale_factor": 0}, "scale_factor must be from"),
        (MAPS, {"scale_factor": np.nan}, "must be finite"),
        (MAPS, {"scale_factor": (2, 2, 2)}, "scale_factor must have 2 numbers"),
        (MAPS, {"scale_factor": [2]}, "one for each axis"),
        (MAPS, {"scale_factor": tf.constant(2.0)}, "Python or NumPy number"),
        (MAPS, {"size": 2, "mode": "linear"}, "mode must be one of"),
        (MAPS, {"size": 2, "mode": "trilinear"}, "is for volumes"),
        (MAPS, {"size": 2, "mode": "lanczos"}, "needs antialias=True"),
        (MAPS, {"size": 2, "mode": "area", "antialias": True}, "antialias needs mode"),
        (MAPS, {"size": 2, "mode": "nearest", "align_corners": True}, "align_corners needs mode"),
        (MAPS, {"size": 2, "antialias": True, "align_corners": True}, "without antialias"),
        (MAPS[0], {"size": (2, 2)}, "Give one image a batch axis"),
    ],
)
def test_a_mistake_is_named(maps, options, message):
    with pytest.raises(harness.MISTAKE, match=message):
        interpolate(maps, **options)


@pytest.mark.parametrize(
    "options", [{"mode": "lanczos"}, {"size": (2, -2)}, {"size": 2, "scale_factor": 2}]
)
def test_the_layer_refuses_a_bad_option_at_once(options):
    with pytest.raises(ValueError, match=r"antialias|size"):
        Interpolate(**options)


def test_the_layer_knows_its_output_shape():
    assert Interpolate(scale_factor=1.5).compute_output_shape((None, 5, None, 3)) == (
        None,
        7,
        None,
        3,
    )
    assert Interpolate(4).compute_output_shape((2, None, 9, 9, 3)) == (2, 4, 4, 4, 3)
    assert Interpolate().compute_output_shape((2, 9, 9, 3)) == (2, None, None, 3)


@keras.saving.register_keras_serializable("tests")
class SizeOf(keras.layers.Layer):
    def call(self, images):
        return tf.shape(images)[1:3]


def test_a_segmenter_of_any_size_trains_in_mixed_precision_under_xla_and_is_saved(tmp_path):
    keras.utils.set_random_seed(0)
    policy = {"dtype": "mixed_float16"}
    images = keras.Input((None, None, 3), dtype="uint8")
    small = Interpolate(scale_factor=0.5, mode="bicubic", antialias=True, **policy)(images)
    logits = keras.layers.Conv2D(1, 1, **policy)(small / 255)
    model = keras.Model(images, Interpolate(**policy)(logits, SizeOf()(images)))
    model.compile(keras.optimizers.Adam(0.15), "mse", jit_compile=True)
    frames = np.random.default_rng(0).integers(0, 256, (4, 9, 12, 3), "uint8")
    losses = model.fit(frames, np.full((4, 9, 12, 1), 4), epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 4
    model.save(tmp_path / "model.keras")
    taller = np.concatenate([frames, frames], 1)
    output = keras.saving.load_model(tmp_path / "model.keras")(taller)
    assert (output.shape, output.dtype) == ((4, 18, 12, 1), tf.float16)
    np.testing.assert_array_equal(output, model(taller))


@pytest.mark.parametrize("shape", [(1, 3, 1_000_001, 1), (1, 1000, 1000, 3, 1)])
def test_a_mean_of_a_million_pixels_loses_no_digits(shape, cpu):
    harness.assert_close(interpolate(tf.ones(shape), 1, mode="area").numpy().ravel(), [1])
