"""tf_roiops.porting, against layers that ported/record.py ran in other libraries."""

import functools
from pathlib import Path

import keras
import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

import tf_roiops
from tests.peers.ported import BOXES, DEFORM_INPUT, SIZES, STRIDES, pyramid, seeded
from tf_roiops import porting
from tf_roiops.layers import DeformConv2D, MultilevelRoIAlign

pytestmark = pytest.mark.usefixtures("cpu")

TOLERANCE = {"float32": 1e-4, "float64": 1e-9}


def load(peer, model):
    """Returns each result in the peer's layout, with NaN where no entry was kept."""
    results = {}
    with np.load(Path(__file__).parent / "ported" / f"{peer}.npz") as file:
        for key in {key.rpartition("/")[0] for key in file if key.startswith(f"{model}/")}:
            array = results[key.partition("/")[2]] = np.full(file[f"{key}/shape"], np.nan)
            array.flat[file[f"{key}/where"]] = file[f"{key}/values"]
    return results


def channels_last(array):
    return np.moveaxis(array, 1, -1)


def assert_matches(got, recorded, name, dtype="float32"):
    known = ~np.isnan(recorded)
    assert got.shape == recorded.shape and known.any(), name
    assert_allclose(np.asarray(got)[known], recorded[known], 0, TOLERANCE[dtype], err_msg=name)


def mask_rcnn_heads(dtype, first_dense):
    """Returns torchvision's layers by name, each with the function that ports its weight."""
    channels, hidden, classes = SIZES[dtype]
    dense = functools.partial(keras.layers.Dense, dtype=dtype)
    conv = functools.partial(keras.layers.Conv2D, padding="same", dtype=dtype)
    upsample = keras.layers.Conv2DTranspose(channels, 2, 2, activation="relu", dtype=dtype)
    return {
        "box_head.fc6": (dense(hidden, "relu"), first_dense),
        "box_head.fc7": (dense(hidden, "relu"), np.transpose),
        "box_predictor.cls_score": (dense(classes), np.transpose),
        "box_predictor.bbox_pred": (dense(4 * classes), np.transpose),
        **{
            f"mask_head.{i}.0": (conv(channels, 3, activation="relu"), porting.conv_kernel)
            for i in range(4)
        },
        "mask_predictor.conv5_mask": (upsample, porting.conv_kernel),
        "mask_predictor.mask_fcn_logits": (conv(classes, 1), porting.conv_kernel),
    }


def check_mask_rcnn_heads(dtype, first_dense):
    recorded = load("torchvision", f"heads-{dtype}")
    heads = mask_rcnn_heads(dtype, first_dense)
    fc6, fc7, classify, regress, *mask_layers = (layer for layer, _ in heads.values())
    maps = {name: tf.constant(channels_last(x)) for name, x in pyramid(dtype).items()}

    def forward():
        options = {"spatial_scales": [1 / s for s in STRIDES], "sampling_ratio": 2}
        small, masks = (
            MultilevelRoIAlign(size, **options, aligned=False, dtype=dtype)([*maps.values()], BOXES)
            for size in (7, 14)
        )
        hidden = fc7(fc6(keras.layers.Flatten(dtype=dtype)(small)))
        for layer in mask_layers:
            masks = layer(masks)
        return {"scores": classify(hidden), "deltas": regress(hidden), "masks": masks}

    forward()
    sources, ports = dict(maps), {}
    for name, (layer, port) in heads.items():
        for kind, variable, convert in (
            ("weight", layer.kernel, port),
            ("bias", layer.bias, np.copy),
        ):
            key = f"{name}.{kind}"
            variable.assign(convert(seeded(key, recorded[key].shape, dtype)))
            sources[key], ports[key] = variable.value, convert
    with tf.GradientTape() as tape:
        tape.watch(maps)
        outputs = forward()
    upstream = {name: channels_last(seeded(name, recorded[name].shape, dtype)) for name in outputs}
    results = {
        **outputs,
        **tape.gradient(outputs, sources, tf.nest.map_structure(tf.constant, upstream)),
    }
    assert results.keys() == recorded.keys()
    for name, result in results.items():
        assert_matches(result, ports.get(name, channels_last)(recorded[name]), name, dtype)


@pytest.mark.parametrize("dtype", SIZES)
def test_mask_rcnn_heads_give_torchvisions_outputs_and_gradients(dtype):
    check_mask_rcnn_heads(dtype, functools.partial(porting.dense_kernel, pooled_size=7))


def test_a_plain_transpose_does_not_port_the_first_dense_layer():
    with pytest.raises(AssertionError, match="scores"):
        check_mask_rcnn_heads("float32", np.transpose)


DEFORM_SHAPES = {
    "block.weight": (6, 8, 3, 3),
    "block.bias": (6,),
    "block.conv_offset.weight": (54, 8, 3, 3),
    "block.conv_offset.bias": (54,),
}


def ported_block(**options):
    layer = DeformConv2D(6, 3, strides=2, padding=1, offset_groups=2, modulated=True)
    x = tf.constant(channels_last(seeded("x", DEFORM_INPUT)))
    layer.build(x.shape)
    weights = [seeded(name, shape) for name, shape in DEFORM_SHAPES.items()]
    layer.set_weights(porting.deform_conv_weights(*weights, **options))
    return layer, x


@pytest.mark.parametrize("peer", ["torchvision", "mmcv"])
def test_a_dcnv2_block_gives_its_peers_outputs_and_gradients(peer):
    recorded = load(peer, "dcn")
    layer, x = ported_block()
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = layer(x)
    upstream = tf.constant(channels_last(seeded("y", recorded["y"].shape)))
    gradients = tape.gradient(y, [x, *layer.weights], upstream)
    expected = [channels_last(recorded["y"]), channels_last(recorded["x"])]
    expected += porting.deform_conv_weights(*(recorded[name] for name in DEFORM_SHAPES))
    for got, want, name in zip([y, *gradients], expected, ["y", "x", *DEFORM_SHAPES], strict=True):
        assert_matches(got, want, name)


def test_gluons_block_needs_a_modulation_scale_of_two():
    layer, x = ported_block(modulation_scale=2)
    assert_matches(layer(x), channels_last(load("mxnet", "dcn")["y"]), "y")


def test_a_layer_without_biases_or_modulation_takes_its_weights():
    layer, x = DeformConv2D(6, (3, 2), use_bias=False), seeded("x", (1, 5, 6, 8))
    layer.build(x.shape)
    weight = seeded("weight", (6, 8, 3, 2))
    layer.set_weights(porting.deform_conv_weights(weight, None, np.zeros([12, 8, 3, 2]), None))
    assert_allclose(layer(x)[0, 1, 2], np.einsum("ocyx,yxc->o", weight, x[0, 1:4, 2:4]), atol=1e-5)


def test_score_maps_that_were_split_by_bin_pool_alike_once_reordered():
    features, kernel, bias = (
        seeded("x", (1, 4, 6, 5)),
        seeded("k", (1, 1, 5, 24)),
        seeded("b", [24]),
    )
    by_bin = np.split(features @ kernel[0, 0] + bias, 6, axis=-1)
    expected = [
        [by_bin[3 * i + j][0, 2 * i : 2 * i + 2, 2 * j : 2 * j + 2].mean((0, 1)) for j in range(3)]
        for i in range(2)
    ]
    kernel, bias = (
        porting.position_sensitive_channels(w, group_size=(2, 3)) for w in (kernel, bias)
    )
    pooled = tf_roiops.ps_roi_align(features @ kernel[0, 0] + bias, [[0, 0, 6, 4]], (2, 3))
    assert_allclose(pooled[0], expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_results_are_copies_of_the_same_type(dtype):
    weight = np.ones([2, 1, 1, 1], dtype)
    results = [
        porting.conv_kernel(weight),
        porting.dense_kernel(weight[:, 0, 0], pooled_size=1),
        porting.position_sensitive_channels(weight, group_size=1),
        *porting.deform_conv_weights(weight, weight.ravel(), weight, weight.ravel()),
    ]
    weight[:] = 0
    for result in results:
        assert result.dtype == dtype
        assert_array_equal(np.float32(result), 1)


W = np.ones([4, 2, 3, 3])
PREDICTOR = np.ones([18, 2, 3, 3])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: porting.conv_kernel(W[0]), r"weight must have shape \[outputs.*\(2, 3, 3\)"),
        (lambda: porting.conv_kernel({"weight": W}), "real numbers, got dict"),
        (lambda: porting.dense_kernel(W[0, 0], pooled_size=7), "3 inputs.*49 bins"),
        (lambda: porting.dense_kernel(W[0, 0], pooled_size=0), "pooled_size must be at least 1"),
        (lambda: porting.dense_kernel(W[0, 0], pooled_size=(1, 1, 3)), "pooled_size.*pair"),
        (lambda: porting.position_sensitive_channels(W, group_size=2), "3 channels.*4 bins"),
        (lambda: porting.position_sensitive_channels(1.0, group_size=1), "got a scalar"),
        (lambda: porting.deform_conv_weights(W, [1], PREDICTOR, None), r"^bias.*\(4,\)"),
        (lambda: porting.deform_conv_weights(W, None, PREDICTOR, [1]), r"predictor_bias.*\(18,\)"),
        (lambda: porting.deform_conv_weights(W, None, PREDICTOR[:9], None), "18 outputs.*got 9"),
        (lambda: porting.deform_conv_weights(W, None, PREDICTOR[..., :1], None), "got 3 x 1"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
