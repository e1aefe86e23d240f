"""The contract that all box layers share."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import tf_roiops
from tests.boxes.layer_cases import BOX_CASES, each_box_layer
from tests.support.derivatives import MODES
from tf_roiops import layers


def symbolic(array, unknown=3):
    """Returns an input like `array`, of which the first `unknown` sizes are not known."""
    unknown = min(unknown, array.ndim - 1)
    shape = (None,) * unknown + array.shape[unknown:]
    return keras.Input(batch_shape=shape, dtype=array.dtype.name)


def functional(layer, arrays, **named):
    inputs, keywords = keras.tree.map_structure(symbolic, (arrays, named))
    return keras.Model(keras.tree.flatten((inputs, keywords)), layer(*inputs, **keywords))


def test_every_exported_layer_is_tested():
    exported = (getattr(layers, name) for name in layers.__all__)
    assert {case.kind for case in BOX_CASES} == {x for x in exported if "_boxes" in x.__module__}


@each_box_layer
def test_a_layer_equals_its_function(case, device):
    inputs = case.inputs()
    assert_array_equal(case.layer()(*inputs), case.expected(*inputs))


@each_box_layer
def test_boxes_may_be_nested_lists_of_numbers(case):
    features, boxes, *rest = case.inputs()
    pooled = case.layer()(features, boxes.tolist(), *rest)
    assert_array_equal(pooled, case.expected(features, boxes, *rest))


@each_box_layer
def test_one_functional_model_serves_every_size(case):
    model = functional(case.layer(), case.inputs())
    assert model.output.shape == (None, None, 2, 3, case.depth)
    for inputs in (case.inputs(), case.inputs(3, 1, 7, 16), case.inputs(boxes=0)):
        assert_array_equal(
            model.predict_on_batch(keras.tree.flatten(inputs)), case.expected(*inputs)
        )


@each_box_layer
@pytest.mark.parametrize("layout", ["index column", "box_indices", "counts", "padded", "list"])
def test_dense_box_layouts_in_a_functional_model(case, layout):
    features, boxes, *rest = case.inputs()
    expected = case.expected(features, boxes, *rest).numpy()
    rows, images = np.concatenate(boxes), np.repeat([0, 1], 3)
    if layout == "padded":
        expected[1, 1:] = 0
    else:
        expected, rest = np.concatenate(expected), [np.concatenate(array) for array in rest]
    boxes, named = {
        "index column": (np.insert(rows, 0, images, axis=1), {}),
        "box_indices": (rows, {"box_indices": images}),
        "counts": (rows, {"boxes_per_image": np.array([3, 3])}),
        "padded": (boxes, {"boxes_per_image": np.array([3, 1])}),
        "list": (list(boxes), {}),
    }[layout]
    model = functional(case.layer(), [features, boxes, *rest], **named)
    assert model.output.shape[-3:] == expected.shape[-3:]
    assert_array_equal(model(keras.tree.flatten([features, boxes, rest, named])), expected)


@each_box_layer
def test_ragged_boxes_give_ragged_results(case):
    features, *per_box = case.inputs()
    expected = case.expected(features, *per_box)
    ragged = [tf.RaggedTensor.from_tensor(array, lengths=[3, 1]) for array in per_box]
    inputs = [
        keras.tree.map_structure(symbolic, features),
        *(keras.Input((None, *array.shape[2:]), ragged=True) for array in per_box),
    ]
    model = keras.Model(inputs, case.layer()(*inputs))
    assert model.output.ragged
    for run in (model, tf.function(model)):
        pooled = run([keras.tree.map_structure(tf.constant, features), *ragged])
        assert_array_equal(pooled[0], expected[0])
        assert_array_equal(pooled[1], expected[1, :1])


@each_box_layer
def test_channels_first_and_output_shapes(case):
    features, boxes, *rest = case.inputs()
    expected = np.moveaxis(case.expected(features, boxes, *rest), -1, -3)
    features, rest = keras.tree.map_structure(lambda a: np.moveaxis(a, -1, -3), (features, rest))
    layer = case.layer(data_format="channels_first")
    shapes = keras.tree.map_structure(np.shape, features)
    assert layer.compute_output_shape(shapes, boxes.shape) == expected.shape
    assert layer.compute_output_shape(shapes, (9, boxes.shape[-1])) == (9, *expected.shape[2:])
    assert_array_equal(layer(features, boxes, *rest), expected)


@each_box_layer
def test_the_config_survives_json(case):
    layer = case.layer(name="pooler", dtype="mixed_float16")
    stored = json.dumps(keras.saving.serialize_keras_object(layer))
    copy = keras.saving.deserialize_keras_object(json.loads(stored))
    assert copy.get_config() == layer.get_config()
    assert_array_equal(copy(*case.inputs()), layer(*case.inputs()))


@each_box_layer
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_mixed_precision_rounds_features_but_not_boxes(case, dtype):
    features, boxes, *rest = case.inputs(width=4200)
    x = [0] if "Rotated" in case.kind.__name__ else [1, 3]
    boxes[..., x] += 8200.7  # Out here float16 holds every eighth integer.
    model = functional(case.layer(dtype=f"mixed_{dtype}"), [features, boxes, *rest])
    pooled = model(keras.tree.flatten([features, boxes, rest]))
    assert model.output.dtype == pooled.dtype.name == dtype
    rounded = keras.tree.map_structure(lambda array: tf.cast(array, dtype), features)
    assert_array_equal(pooled, case.expected(rounded, boxes, *rest))
    coarse = tf.cast(tf.cast(boxes, dtype), "float32")
    assert np.any(pooled != case.expected(rounded, coarse, *rest))


@each_box_layer
def test_supports_jit_tells_the_truth(case):
    layer, inputs = case.layer(), keras.tree.map_structure(tf.constant, case.inputs())
    expected = layer(*inputs)
    compiled = tf.function(layer, jit_compile=True)
    if layer.supports_jit:
        np.testing.assert_allclose(compiled(*inputs), expected, atol=1e-5)
    else:
        with pytest.raises(tf.errors.UnimplementedError, match="jit_compile=False"):
            compiled(*inputs)


def test_relative_boxes_take_the_image_size_in_the_call():
    features, boxes = BOX_CASES[0].inputs()
    relative = boxes / np.float32([32, 16, 32, 16])
    layer, expected = layers.RoIAlign(2, box_format="rel_xyxy"), layers.RoIAlign(2)(features, boxes)
    assert_array_equal(layer(features, relative, image_size=(16, 32)), expected)
    assert_array_equal(layer(features, relative, image_size=tf.constant([16, 32])), expected)
    with pytest.raises(ValueError, match="needs image_size"):
        layer(symbolic(features), symbolic(relative))


@pytest.mark.parametrize("fine, coarse", [("p9", "p10"), (3, 2)])
def test_a_dict_pyramid_is_ordered_by_scale_and_takes_levels(fine, coarse):
    maps, boxes = BOX_CASES[1].inputs()
    levels = np.array([[0, 1, 1], [1, 0, 0]])
    layer = layers.MultilevelRoIAlign(2, spatial_scales={coarse: 0.2, fine: 0.5})
    *pyramid, regions, chosen = inputs = [symbolic(array) for array in (*maps, boxes, levels)]
    pooled = layer({coarse: pyramid[1], fine: pyramid[0]}, regions, levels=chosen)
    model = keras.models.model_from_json(keras.Model(inputs, pooled).to_json())
    assert_array_equal(
        model([*maps, boxes, levels]),
        tf_roiops.multilevel_roi_align(maps, boxes, 2, spatial_scales=[0.5, 0.2], levels=levels),
    )


def test_default_names_are_readable_and_unique():
    keras.backend.clear_session()
    names = [kind(2).name for kind in (layers.RoIAlign, layers.RoIAlign, layers.DeformPSRoIPool)]
    assert names == ["roi_align", "roi_align_1", "deform_ps_roi_pool"]


def test_numpy_options_are_stored_as_plain_numbers():
    layer = layers.RoIAlign(np.array([2, 3]), spatial_scale=np.float32(0.5), aligned=np.True_)
    config = json.loads(json.dumps(layer.get_config()))
    assert (config["output_size"], config["spatial_scale"], config["aligned"]) == ([2, 3], 0.5, 1)


@pytest.mark.parametrize(
    "kind, options, error",
    [
        (layers.RoIAlign, {"output_size": 0}, ValueError),
        (layers.RoIAlign, {"output_size": (1, 2, 3)}, ValueError),
        (layers.RoIAlign, {"output_size": 7.0}, TypeError),
        (layers.RoIAlign, {"mode": "mean"}, ValueError),
        (layers.RoIAlign, {"sampling_ratio": 1025}, ValueError),
        (layers.RoIAlign, {"aligned": "yes"}, TypeError),
        (layers.RoIAlign, {"data_format": "HWC"}, ValueError),
        (layers.RoIPool, {"spatial_scale": -1.0}, ValueError),
        (layers.RoIPool, {"box_format": "corners"}, ValueError),
        (layers.RoIAlignRotated, {"angle_unit": "turns"}, ValueError),
        (layers.RoIAlignRotated, {"box_format": "xyxy"}, ValueError),
        (layers.PSRoIPool, {"convention": "caffe"}, ValueError),
        (layers.PSRoIPool, {"group_size": 0}, ValueError),
        (layers.PSRoIAlign, {"sampling_ratio": -2}, ValueError),
        (layers.DeformPSRoIPool, {"sampling_ratio": 0}, ValueError),
        (layers.DeformRoIPool, {"offset_scale": "0.1"}, TypeError),
        (layers.DeformRoIPool, {"hidden_units": 1024}, TypeError),
        (layers.DeformRoIPool, {"hidden_units": [8, 0]}, ValueError),
        (layers.MultilevelRoIAlign, {"spatial_scales": 0.25}, TypeError),
        (layers.MultilevelRoIAlign, {"spatial_scales": []}, ValueError),
        (layers.MultilevelRoIAlign, {"spatial_scales": [0.5, 0]}, ValueError),
    ],
)
def test_the_constructor_refuses_a_bad_option_by_name(kind, options, error):
    with pytest.raises(error, match=next(iter(options))) as caught:
        kind(**{"output_size": 2, **options})
    assert "{{node" not in str(caught.value)


def test_inputs_that_cannot_fit_are_refused_while_the_model_is_built():
    features = keras.Input((None, None, 10))
    with pytest.raises(ValueError, match="10 channels, which is not a multiple of the 4"):
        layers.PSRoIPool(2)(features, keras.Input((None, 4)))
    with pytest.raises(ValueError, match=r"roi_align_rotated: boxes .*5\]"):
        layers.RoIAlignRotated(2)(features, keras.Input((None, 4)))
    with pytest.raises(TypeError, match="both be lists or both be dicts"):
        layers.MultilevelRoIAlign(2, spatial_scales=[1.0])(features, keras.Input((None, 4)))


@each_box_layer
@pytest.mark.parametrize("mode", MODES)
def test_an_empty_batch_gives_an_empty_output_and_zero_gradients(case, mode, device):
    layer = case.layer()
    layer(*case.inputs())

    def step(inputs):
        sources = [*tf.nest.flatten(inputs[0]), *layer.trainable_variables]
        with tf.GradientTape() as tape:
            tape.watch(inputs[0])
            pooled = layer(*inputs)
        return pooled, tape.gradient(pooled, sources)

    pooled, gradients = MODES[mode](step)(
        inputs=keras.tree.map_structure(tf.constant, case.inputs(images=0))
    )
    assert pooled.shape == (0, 3, 2, 3, case.depth)
    for gradient in gradients:
        assert_array_equal(gradient, 0)


@each_box_layer
def test_a_keras_tensor_given_to_the_function_is_sent_to_the_layer(case):
    if case.kind is layers.DeformRoIPool:
        case = BOX_CASES[-2]
    inputs = case.inputs()
    for place in range(len(inputs)):
        mixed = [
            *inputs[:place],
            keras.tree.map_structure(symbolic, inputs[place]),
            *inputs[place + 1 :],
        ]
        with pytest.raises(TypeError, match=rf"KerasTensor.*layers\.{case.kind.__name__},"):
            case.expected(*mixed)


def test_a_rotated_layer_takes_the_image_size_as_the_others_do():
    features, boxes = tf.random.normal([1, 6, 6, 2]), tf.constant([[3.0, 3, 4, 2, 0.5]])
    single, pyramid = (
        layers.RoIAlignRotated(2),
        layers.MultilevelRoIAlignRotated(2, spatial_scales=[1]),
    )
    for layer, maps in (single, features), (pyramid, [features]):
        np.testing.assert_array_equal(
            layer(maps, boxes, image_size=(6, 6)), single(features, boxes)
        )
