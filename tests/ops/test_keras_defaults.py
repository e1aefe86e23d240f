"""What every op and layer does with the settings and inputs that Keras users bring."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import cases, harness, models
from tf_roiops import layers

pytestmark = pytest.mark.usefixtures("cpu")


@pytest.fixture
def channels_first():
    keras.config.set_image_data_format("channels_first")
    yield
    keras.config.set_image_data_format("channels_last")


@pytest.fixture(scope="module")
def configs():
    """Of the layers that have a data format, made under the usual setting."""
    ours = [x for x in models.every_layer().layers if type(x).__name__ in layers.__all__]
    return {type(x): x.get_config() for x in ours if "data_format" in x.get_config()}


def test_new_layers_follow_the_global_data_format_and_stored_ones_do_not(configs, channels_first):
    without = set(layers.__all__) - {kind.__name__ for kind in configs}
    assert without == {
        "AffineGrid",
        "BoxIoU",
        "DecodeBoxes",
        "DeformAttention",
        "LinearAssignment",
        "MatchBoxes",
        "NMS",
        "PasteMasks",
        "RotatedIoU",
        "RotatedNMS",
        "SelectDetections",
        "TakeRows",
    }
    for kind, config in configs.items():
        assert kind.from_config(config).data_format == "channels_last"
        default = kind(**{name: x for name, x in config.items() if name != "data_format"})
        assert default.get_config()["data_format"] == "channels_first", kind


@pytest.mark.parametrize("kind", [layers.RoIAlign, layers.DeformRoIPool])
def test_the_global_data_format_reaches_the_result(kind, channels_first):
    features = tf.broadcast_to(tf.range(3.0)[:, None, None], [1, 3, 8, 9])
    pooled = kind(2)(features, tf.constant([[1.0, 1, 5, 5]]))
    harness.assert_close(pooled, features[:, :, :2, :2])


@pytest.mark.parametrize("op", cases.having("map_name", cases.OPS))
def test_a_boolean_map_counts_as_zeros_and_ones(op):
    case = cases.small(op)
    masks = harness.each(lambda x: x > 0, case.maps)
    got = harness.function_of(case)(**harness.tensors_of(case) | {case.map_name: masks})
    harness.assert_close(got, case.with_maps(harness.each(np.float32, masks)).output)


def test_a_layer_pools_a_boolean_mask():
    masks, boxes = keras.Input((8, 8, 1), dtype="bool"), keras.Input((1, 4))
    model = keras.Model([masks, boxes], layers.RoIAlign(1)(masks, boxes))
    mask = np.broadcast_to(np.arange(8)[:, None] < 4, (1, 8, 8, 1))
    assert model([mask, np.float32([[[2, 2, 6, 6]]])]).numpy().item() == 0.5


@pytest.mark.parametrize("pack", [list, lambda maps: dict(enumerate(maps))], ids=["list", "dict"])
@pytest.mark.parametrize("op", cases.having("map_name", cases.OPS))
def test_several_maps_are_named_where_one_is_wanted(op, pack):
    case = cases.small(op)
    several = harness.each(lambda x: pack([x, x[:, ::2]]), case.maps)
    with pytest.raises(TypeError, match=f"{case.map_name} must be one tensor, got a .* of 2 maps"):
        harness.function_of(case)(**harness.tensors_of(case) | {case.map_name: several})


def test_layers_name_the_cure_for_several_maps():
    maps = [tf.ones([1, 4, 4, 2]), tf.ones([1, 2, 2, 2])]
    for layer in layers.RoIAlign(1), layers.DeformRoIPool(1):
        with pytest.raises(TypeError, match="MultilevelRoIAlign"):
            layer(maps, tf.ones([1, 4]))
    with pytest.raises(TypeError, match="must be one tensor"):
        layers.DeformConv2D(2, 1)(maps)
    with pytest.raises(TypeError, match=r"value must be one tensor.*concatenate"):
        layers.DeformAttention(1, 2, 1)(
            tf.ones([1, 1, 2]), maps, tf.ones([1, 1, 1, 2]), [(4, 4), (2, 2)]
        )


class Tracer:
    """As JAX's, which has an array's attributes but refuses to give values."""

    shape, dtype = (1, 4, 4, 1), np.dtype("float32")

    def __array__(self, *_, **__):
        raise TypeError("The numpy.ndarray conversion method __array__() was called on a tracer")


@pytest.mark.parametrize("op", cases.OPS)
def test_a_jax_tracer_is_named(op):
    case = cases.small(op)
    tensors = harness.tensors_of(case)
    name = next(iter(tensors))
    traced = harness.each(lambda _: Tracer(), tensors[name])
    with pytest.raises(TypeError, match=f"{name} is a JAX tracer.*one framework"):
        harness.function_of(case)(**tensors | {name: traced})


@pytest.mark.parametrize("full", [["_kept"], ["_kept", "_kept_restated"]], ids=len)
@pytest.mark.parametrize("op", cases.OPS)
def test_calls_past_the_limit_of_kept_kernels_give_the_same_results(op, full, monkeypatch):
    for each in tf_roiops._tensorflow.binding.KERNELS.values():
        for name in full:
            monkeypatch.setattr(each, name, set(map(str, range(1000))))
    for name in cases.names(op)[: 1 if len(full) > 1 else 6]:
        harness.check(cases.get(op, name))
