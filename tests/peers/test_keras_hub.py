"""The swaps of docs/keras_hub.md, in tiny models. KERAS_BACKEND chooses the back end."""

import contextlib
from unittest import mock

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

import tf_roiops

pytestmark = pytest.mark.keras_hub

SIDE, CLASSES, QUERIES = 32, 3, 4
IMAGES = np.random.default_rng(0).random((2, SIDE, SIDE, 3), np.float32)


@contextlib.contextmanager
def without_optimizers():
    """Optimizing these graphs would take far longer than running them."""
    if keras.backend.backend() == "jax":
        import jax

        jax.config.update("jax_disable_most_optimizations", True)
        yield
        jax.config.update("jax_disable_most_optimizations", False)
    else:
        import tensorflow as tf

        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        yield
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


def ready(model, **options):
    """Compiles a tiny D-FINE. JAX would build its weightless layers by a slow, eager call."""
    for layer in model._flatten_layers():
        layer.built = True
    model.compile(**options)
    return model


@pytest.fixture(scope="module")
def hub():
    from benchmarks import keras_hub

    keras.utils.set_random_seed(0)
    with without_optimizers(), keras_hub.quick_initializers():
        yield keras_hub


@pytest.fixture(scope="module")
def page(hub, tmp_path_factory):
    return hub.run_page(tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module")
def d_fine(hub):
    model = hub.d_fine(SIDE, CLASSES, QUERIES, tiny=True)
    model.prediction_decoder.confidence_threshold = 0.01
    return model


@pytest.fixture(scope="module")
def fast_d_fine(page, d_fine):
    return page.fast_d_fine(d_fine)


@pytest.fixture(scope="module")
def d_fine_file(fast_d_fine, tmp_path_factory):
    fast_d_fine.save(file := tmp_path_factory.mktemp("saved") / "d_fine.keras")
    return file


@pytest.fixture(scope="module")
def loaded_d_fine(d_fine_file):
    return ready(keras.saving.load_model(d_fine_file), optimizer="sgd")


@contextlib.contextmanager
def must_call(*names):
    with contextlib.ExitStack() as stack:
        patches = (mock.patch.object(tf_roiops, x, wraps=getattr(tf_roiops, x)) for x in names)
        spies = list(map(stack.enter_context, patches))
        yield
    assert [name for name, spy in zip(names, spies, strict=True) if not spy.called] == []


def assert_same_detections(got, expected):
    assert got.keys() == expected.keys()
    assert expected["num_detections"].min() > 0
    for name, values in expected.items():
        assert got[name].dtype == values.dtype, name
        assert_allclose(got[name], values, atol=1e-4, err_msg=name)


def assert_refused_without_the_page(load, name):
    registry = keras.saving.get_custom_objects()
    others = {key: value for key, value in registry.items() if "tf_roiops_hub>" not in key}
    with mock.patch.dict(registry, others, clear=True), pytest.raises(Exception, match=name):
        load()


def test_retinanet_detects_the_same_after_saving_and_trains(hub, page, tmp_path):
    model = hub.retinanet(SIDE, CLASSES, tiny=True)
    expected = model.predict(IMAGES, verbose=0)
    page.swap_suppression(model)
    with must_call("nms"):
        assert_same_detections(model.predict(IMAGES, verbose=0), expected)

    model.save(file := tmp_path / "retinanet.keras")
    assert_refused_without_the_page(lambda: keras.saving.load_model(file), "FastSuppression")
    loaded = keras.saving.load_model(file)
    with must_call("nms"):
        assert_same_detections(loaded.predict(IMAGES, verbose=0), expected)

    model.save_to_preset(preset := str(tmp_path / "preset"))
    assert_refused_without_the_page(lambda: type(model).from_preset(preset), "FastSuppression")
    assert type(type(model).from_preset(preset).prediction_decoder) is page.FastSuppression

    targets = {"boxes": np.float32([[[0, 0, 30, 30]]] * 2), "labels": np.float32([[0], [2]])}
    loaded.compile(optimizer="sgd")
    assert np.isfinite(loaded.fit(IMAGES, targets, shuffle=False, verbose=0).history["loss"])


def test_suppression_keeps_the_options_and_the_padding(hub, page):
    rng = np.random.default_rng(0)
    arrays = rng.uniform(10, 30, (2, 60, 4)), rng.random((2, 60, CLASSES))
    options = {"iou_threshold": 0.3, "confidence_threshold": 0.7, "max_detections": 20}
    theirs, ours = (
        hub.compiled(layer("center_xywh", from_logits=False, **options), *arrays)()
        for layer in (page.FastSuppression.__base__, page.FastSuppression)
    )
    assert theirs["num_detections"].max() < 20
    assert_same_detections(ours, theirs)


def test_a_loaded_d_fine_detects_the_same(d_fine, loaded_d_fine):
    expected = ready(d_fine).predict(IMAGES, verbose=0)
    with must_call("deform_attention", "nms"):
        assert_same_detections(loaded_d_fine.predict(IMAGES, verbose=0), expected)


def test_a_loaded_d_fine_trains_with_our_attention_and_matching(hub, page, loaded_d_fine):
    solver = page.d_fine_loss.hungarian_assignment
    offsets = loaded_d_fine.backbone.decoder.decoder_layers[0].encoder_attn.sampling_offsets.kernel
    for weight in loaded_d_fine.trainable_weights:
        weight.trainable = weight is offsets  # Their only gradient comes through the attention.
    before, weights = offsets.numpy(), loaded_d_fine.get_weights()
    with must_call("deform_attention", "linear_assignment"):
        history = loaded_d_fine.fit(IMAGES, hub.targets(2, 2, CLASSES), shuffle=False, verbose=0)
    after = offsets.numpy()
    loaded_d_fine.set_weights(weights)
    assert np.isfinite(history.history["loss"])
    assert np.isfinite(after).all() and (after != before).any()
    assert page.d_fine_loss.hungarian_assignment is solver  # Other models keep KerasHub's.


def test_d_fine_does_not_load_without_the_page(d_fine_file):
    assert_refused_without_the_page(lambda: keras.saving.load_model(d_fine_file), "FastDFine")


def test_a_preset_of_d_fine_keeps_the_swaps(page, fast_d_fine, tmp_path):
    load = page.keras_hub.models.ObjectDetector.from_preset
    fast_d_fine.save_to_preset(preset := str(tmp_path))
    assert_refused_without_the_page(lambda: load(preset), "FastDFine")
    loaded = load(preset)
    assert type(loaded) is page.FastDFine
    assert type(loaded.prediction_decoder) is page.FastSuppression
    assert loaded.backbone.decoder.decoder_layers[0].encoder_attn.ms_deformable_attn_core is (
        page.attend
    )
    for got, expected in zip(loaded.get_weights(), fast_d_fine.get_weights(), strict=True):
        assert_array_equal(got, expected)


@pytest.mark.parametrize("method", ["default", "discrete"])
def test_attention_is_the_same_on_and_off_the_maps(hub, page, method):
    rng = np.random.default_rng(0)
    arrays = [rng.uniform(-0.2, 1.2, x) for x in [(2, 26, 2, 3), (2, 4, 2, 5, 2), (2, 4, 2, 5)]]
    options = [3, 2], [20, 6], [(4, 5), (2, 3)], 2, 4, method

    def attended(core):
        return hub.compiled(lambda x, *rest: core(x, None, *rest, *options), *arrays)()

    expected = attended(hub.d_fine_utils.multi_scale_deformable_attention_v2)
    assert_allclose(attended(page.attend), expected, atol=1e-5)


def test_matching_differs_only_where_keras_hubs_is_not_the_cheapest(hub, page):
    square = np.random.default_rng(0).random((3, 3))
    padded = [[5, 1e9, 1e9], [1, 1e9, 1e9], [3, 1e9, 1e9]]  # The page's example.

    def solved(solve):
        # One loop, so that the solver is compiled once.
        both = hub.compiled(lambda x: keras.ops.map(lambda y: solve(y, 3)[1], x), [square, padded])
        return both()

    theirs, ours = solved(hub.d_fine_utils.hungarian_assignment), solved(page.assign)
    assert_array_equal(ours[0], linear_sum_assignment(square)[1])
    assert_array_equal(theirs[0], ours[0])
    assert np.flatnonzero(theirs[1] == 0).tolist() == [0]
    rows, columns, is_matched = hub.compiled(lambda x: page.assign(x, 3), padded)()
    assert (rows[is_matched].tolist(), columns[is_matched].tolist()) == ([1], [0])
