"""SavedModels, native and portable, and how portable() treats traces that already exist."""

import threading

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import function_context
from tensorflow.python.saved_model import save

import tf_roiops
from tests.support import harness, models
from tests.support.processes import start_python

pytestmark = pytest.mark.usefixtures("cpu")

ONES = np.ones([1, 4, 4, 1], np.float32)

# Stands for a serving binary: TensorFlow and, only at the end, the bare library.
SERVER = """
import sys
import numpy as np, tensorflow as tf

sys.modules["tf_roiops"] = None
folder, library = sys.argv[1:]
inputs = {name: tf.constant(array) for name, array in np.load(f"{folder}/inputs.npz").items()}

def serve(name):
    loaded = tf.saved_model.load(f"{folder}/{name}")
    return loaded.signatures["serving_default"](**inputs)["output_0"]

results = {"portable": serve("portable")}
try:
    serve("native")
except (RuntimeError, OSError, tf.errors.NotFoundError) as error:
    results["refusal"] = str(error)
tf.load_op_library(library)
np.savez(f"{folder}/results.npz", **results, native=serve("native"))
"""


def is_native(function, *arguments):
    graph = function.get_concrete_function(*arguments).graph
    return b"Roiops" in graph.as_graph_def().SerializeToString()


def pool(features):
    return tf_roiops.roi_align(features, [[0, 0, 2, 2]], 1, sampling_ratio=1)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Trains a model, exports it natively, portably and natively again, and serves it elsewhere."""
    folder, model = tmp_path_factory.mktemp("served"), models.detector()
    model.compile("sgd", "mse", jit_compile=False)
    model.fit(models.inputs(), np.zeros([2, 3, 2, 2, 2]), verbose=0)
    images, boxes = models.inputs(3, (14, 8), 5)
    expected = model.predict([images, boxes], verbose=0)
    model.export(str(folder / "before"), verbose=False)
    with tf_roiops.portable():
        model.export(str(folder / "portable"), verbose=False)
    model.export(str(folder / "native"), verbose=False)
    np.savez(folder / "inputs.npz", images=images, boxes=boxes)
    process = start_python("-c", SERVER, str(folder), tf_roiops.library_path())
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
    return dict(np.load(folder / "results.npz"), expected=expected)


@pytest.mark.extended
def test_a_trained_models_portable_export_runs_without_tf_roiops(served):
    harness.assert_close(served["portable"], served["expected"])


@pytest.mark.extended
def test_a_native_export_needs_the_library_and_nothing_else(served):
    assert "Op type not registered 'Roiops" in str(served["refusal"])
    harness.assert_close(served["native"], served["expected"])


def test_a_function_keeps_one_trace_for_each_side_of_the_block():
    inner = tf.function(pool)
    outer = tf.function(lambda features: 2 * inner(features))
    for _ in range(2):
        assert is_native(outer, ONES)
        with tf_roiops.portable():
            assert not is_native(outer, ONES)
    assert outer.experimental_get_tracing_count() == 2


def test_a_trace_made_in_the_block_is_not_used_after_it():
    function = tf.function(lambda boxes: tf_roiops.roi_pool(ONES, boxes, 1))
    bad = tf.constant([[7.0, 0, 0, 2, 2]])
    with tf_roiops.portable():
        assert np.isnan(function(bad))
    with pytest.raises(tf.errors.InvalidArgumentError, match="box"):
        function(bad)


def test_a_module_saved_natively_before_is_saved_portably(tmp_path):
    module = tf.Module()
    module.pool = tf.function(pool)
    module.pool(ONES)
    tf.saved_model.save(module, str(tmp_path / "native"))
    with tf_roiops.portable():
        tf.saved_model.save(module, str(tmp_path / "portable"))
    assert b"Roiops" in (tmp_path / "native/saved_model.pb").read_bytes()
    assert b"Roiops" not in (tmp_path / "portable/saved_model.pb").read_bytes()
    assert tf.saved_model.load(str(tmp_path / "portable")).pool(ONES) == 1


@pytest.mark.parametrize("source", ["signature", "nested", "loaded"])
def test_a_native_op_that_cannot_be_traced_again_stops_the_export(source, tmp_path):
    spec, module, signatures = tf.TensorSpec(ONES.shape), tf.Module(), None
    concrete = tf.function(pool).get_concrete_function(spec)
    if source == "signature":
        signatures = concrete
    else:
        module.pool = tf.function(lambda x: concrete(x), input_signature=[spec])
    if source == "loaded":
        tf.saved_model.save(module, str(tmp_path / "first"))
        module = tf.saved_model.load(str(tmp_path / "first"))
    with tf_roiops.portable(), pytest.raises(ValueError, match=r"not be portable.*RoiopsRoiAlign"):
        tf.saved_model.save(module, str(tmp_path / "second"), signatures)
    assert not (tmp_path / "second/saved_model.pb").exists()


def test_blocks_nest_and_an_error_leaves_tensorflow_as_it_was():
    original, function = save._build_meta_graph, tf.function(pool)
    with pytest.raises(KeyError), tf_roiops.portable():
        with tf_roiops.portable():
            assert not is_native(function, ONES)
        assert not is_native(function, ONES)
        raise KeyError
    assert is_native(function, ONES)
    assert save._build_meta_graph is original


def test_other_threads_stay_native():
    seen, function = [], tf.function(pool)
    thread = threading.Thread(target=lambda: seen.append(is_native(function, ONES)))
    with tf_roiops.portable():
        assert not is_native(function, ONES)
        thread.start()
        thread.join()
    assert seen == [True]


@pytest.mark.parametrize("traced", [False, True])
def test_only_the_replicas_that_the_block_starts_are_portable(traced):
    strategy, seen = tf.distribute.MirroredStrategy(["CPU:0"]), []

    def train():
        def step():
            strategy.run(lambda: seen.append(is_native(tf.function(pool), ONES)))

        (tf.function(step) if traced else step)()

    with tf_roiops.portable():
        train()
        other = threading.Thread(target=train)
        other.start()
        other.join()
    train()
    assert seen == [False, True, True]


def test_a_tensorflow_without_the_hooks_is_refused(monkeypatch):
    original = function_context.make_function_context
    monkeypatch.delattr(save, "_build_meta_graph")
    with pytest.raises(RuntimeError, match="_build_meta_graph"), tf_roiops.portable():
        pass
    assert function_context.make_function_context is original
    assert is_native(tf.function(pool), ONES)
