"""The ops inside TensorFlow's other machinery: datasets, vectorising, recomputing, distributing."""

import contextlib
import importlib
import socket

import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.ops import distributed_step
from tests.support import cases, harness, models
from tests.support.processes import start_python

pytestmark = pytest.mark.usefixtures("cpu")


@pytest.fixture(params=cases.having("map_name"))
def case(request):
    return cases.small(request.param)


def of_maps(case):
    return lambda maps: harness.function_of(case)(
        **harness.tensors_of(case) | {case.map_name: maps}
    )


def single_and_double(case):
    """Every op commutes with a positive factor, so these give the output and twice the output."""
    stacked = harness.each(lambda x: tf.stack([x, 2 * x]), case.maps)
    return tuple(stacked) if isinstance(stacked, list) else stacked


def test_dataset_map(case):
    dataset = tf.data.Dataset.from_tensor_slices({"maps": single_and_double(case)})
    mapped = dataset.map(lambda element: of_maps(case)(element["maps"]), num_parallel_calls=2)
    assert mapped.element_spec.shape == case.output.shape
    harness.assert_close(list(mapped), [case.output, 2 * case.output])


def test_autograph_has_nothing_to_warn_of(monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_STRICT_CONVERSION", "1")  # Turns its warnings into errors.
    pool = tf.function(lambda features: tf_roiops.roi_pool(features, [[0, 0, 1, 1]], 1))
    assert pool(tf.ones([1, 2, 2, 1])) == 1


@pytest.mark.parametrize("in_graph", [False, True], ids=["eager", "graph"])
def test_recompute_grad(case, in_graph):
    def function(**tensors):
        @tf.recompute_grad
        def block(*flat):
            return harness.function_of(case)(**tf.nest.pack_sequence_as(tensors, flat))

        return block(*tf.nest.flatten(tensors))

    harness.check(case, function=tf.function(function, autograph=False) if in_graph else function)


@pytest.mark.parametrize("variant", ["deform_conv2d", "deform_ps_roi_pool", "roi_pool"])
def test_a_gradient_penalty_through_offsets_or_maxima_works_in_a_graph(variant):
    case = cases.small(variant)
    name = "offsets" if "offsets" in case.arrays else "features"
    weights = tf.constant(case.grad_output, tf.float64)

    def penalty(tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors[name])
            loss = tf.reduce_sum(weights * harness.function_of(case)(**tensors) ** 2)
        return tf.reduce_sum(tape.gradient(loss, tensors[name]) ** 2)

    @tf.function(autograph=False)
    def along_features(tensors):
        with tf.GradientTape() as tape:
            tape.watch(tensors["features"])
            value = penalty(tensors)
        return value, tf.reduce_sum(tape.gradient(value, tensors["features"]) * tensors["features"])

    # Euler's theorem: the penalty is homogeneous in the features.
    value, slope = along_features(harness.tensors_of(case, "float64"))
    assert value > 0
    assert float(slope) == pytest.approx(float(value) * (4 if name == "offsets" else 2))


@pytest.mark.extended
def test_a_tf_keras_model_trains_and_exports_portably(tmp_path):
    tf_keras = importlib.import_module("tf_keras")

    class Head(tf_keras.layers.Layer):
        def build(self, _):
            self.filters = self.add_weight("filters", [1, 1, 3, 2], initializer="ones")
            self.shift = self.add_weight("shift", [2], initializer="zeros")

        def call(self, inputs):
            images, boxes = inputs
            offsets = tf.zeros_like(images[..., :2]) + self.shift
            features = tf_roiops.deform_conv2d(images, offsets, self.filters)
            return tf_roiops.roi_align(features, boxes, 2, sampling_ratio=1)

    symbols = [tf_keras.Input((None, None, 3)), tf_keras.Input((None, 4))]
    model, inputs = tf_keras.Model(symbols, Head()(symbols)), models.inputs()
    model.compile("sgd", "mse")
    losses = model.fit(inputs, np.zeros([2, 3, 2, 2, 2]), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert model.layers[-1].shift.numpy().all()
    with tf_roiops.portable():
        model.export(str(tmp_path))
    assert b"Roiops" not in (tmp_path / "saved_model.pb").read_bytes()
    loaded = tf.saved_model.load(str(tmp_path))
    harness.assert_close(loaded.serve(inputs), model(inputs))


def run_distributed(folder, *argument_lists):
    """Runs a process for each list, checks its gradients, and returns what the last printed."""
    results = [folder / f"{index}.npz" for index in range(len(argument_lists))]
    with contextlib.ExitStack() as stack:
        processes = []
        for result, arguments in zip(results, argument_lists, strict=True):
            process = start_python("-m", distributed_step.__name__, str(result), *arguments)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        batch = map(tf.constant, models.inputs(distributed_step.BATCH))
        expected = distributed_step.gradients(models.detector(), *batch)
        for process in processes:
            printed, errors = process.communicate(timeout=600)
            assert process.returncode == 0, errors
    for result in results:
        for got, alone in zip(np.load(result).values(), expected, strict=True):
            harness.assert_close(got, alone)
    return printed.strip()


@pytest.mark.extended
def test_mirrored_replicas_match_one_device_and_follow_portable(tmp_path):
    assert run_distributed(tmp_path, []) == "portable"


@pytest.mark.extended
def test_two_workers_match_one_on_the_same_global_batch(tmp_path):
    with socket.socket() as first, socket.socket() as second:
        for listener in first, second:
            listener.bind(("127.0.0.1", 0))
        addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (first, second)]
    run_distributed(tmp_path, ["0", *addresses], ["1", *addresses])
