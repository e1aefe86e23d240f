"""Installing, importing, and what JAX cannot do."""

import importlib.util
import os
import subprocess
import sys

import jax
import keras
import numpy as np
import pytest
from jax import numpy as jnp

import tf_roiops
from tests.support import cases, harness
from tf_roiops._core.library import BUILD_INFO
from tf_roiops._jax import library

MAPS, BOX = np.ones((1, 4, 4, 2), "float32"), [[0, 0, 2, 2]]


def run_python(*arguments):
    environment = {name: x for name, x in os.environ.items() if name != "KERAS_BACKEND"}
    environment["JAX_NUM_CPU_DEVICES"] = "2"
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pool(maps):
    return tf_roiops.roi_align(maps, BOX, 1)


def test_these_tests_run_without_tensorflow():
    assert importlib.util.find_spec("tensorflow") is None
    with pytest.raises(ImportError, match=r"pip install .*tensorflow"):
        tf_roiops.export_onnx  # noqa: B018


def test_the_functions_need_no_keras_and_keras_then_finds_the_layers():
    run_python(
        "-c",
        "import os, sys, numpy as np, tf_roiops\n"
        "assert tf_roiops.interpolate(np.ones((1, 1, 1, 1)), 2).sum() == 4\n"
        "assert 'keras' not in sys.modules\n"
        "os.environ['KERAS_BACKEND'] = 'jax'\n"
        "import keras\n"
        "assert keras.saving.get_registered_object('tf_roiops>RoIAlign')\n",
    )


def test_the_self_check_passes():
    report = run_python("-m", "tf_roiops")
    assert report.count(" ok\n") == len(cases.OPS) * 2 and jax.__version__ in report


@pytest.mark.parametrize("version", ["0.4.38", "0.8.1", "0.13.0", "1.0.0"])
def test_another_jaxlib_is_refused_with_the_range(version):
    with pytest.raises(ImportError, match=f"{version} is installed.*pip install 'jax>="):
        library._check(version)


@pytest.mark.parametrize("built", [None, {"jaxlib": "0.12.9", "ffi": 99}])
def test_a_handler_that_is_missing_or_too_new_is_never_registered(built, monkeypatch):
    monkeypatch.setitem(BUILD_INFO, "jax", built)
    with pytest.raises(ImportError, match="Rebuild it"):
        library._check("0.9.0")


def test_export_and_other_devices_name_the_way_out():
    with pytest.raises(NotImplementedError, match=r"cannot be exported.*KERAS_BACKEND=tensorflow"):
        jax.export.export(jax.jit(pool))(MAPS)
    with pytest.raises(NotImplementedError, match=r"not on tpu.*jax\.devices\('cpu'\)"):
        jax.jit(pool).trace(MAPS).lower(lowering_platforms=("tpu",))


def test_a_kernel_refuses_a_bad_value_in_its_usual_words():
    with pytest.raises(Exception, match=r"roi_align: box 0 .*finite"):
        jax.block_until_ready(tf_roiops.roi_align(MAPS, [[0, 0, np.nan, 2]], 1))


def test_an_index_beyond_32_bits_does_not_wrap_round():
    with pytest.raises(ValueError, match=r"box_indices.*jax_enable_x64"):
        tf_roiops.roi_align(MAPS, BOX, 1, box_indices=np.int64([2**32]))


def test_a_traced_size_is_refused_with_the_cure():
    assert tf_roiops.interpolate(MAPS, jnp.array([3, 5])).shape == (1, 3, 5, 2)
    with pytest.raises(TypeError, match="Python integers"):
        jax.jit(tf_roiops.interpolate)(MAPS, jnp.array([3, 5]))


def test_a_model_takes_its_size_from_an_input_of_unknown_size():
    class SizeOf(keras.layers.Layer):
        def call(self, images):
            return keras.ops.shape(images)[1:3]

        def compute_output_spec(self, _):
            return keras.KerasTensor((), "int32"), keras.KerasTensor((), "int32")

    class AsOneOutput(SizeOf):
        def compute_output_spec(self, _):
            return keras.KerasTensor((2,), "int32")

    class Upsampling(keras.layers.Layer):
        def call(self, coarse, fine):
            return fine + tf_roiops.interpolate(coarse, keras.ops.shape(fine)[1:3])

    images = keras.Input((None, None, 2))
    coarse = tf_roiops.layers.Interpolate(scale_factor=0.5)(images)
    resized = tf_roiops.layers.Interpolate()(coarse, SizeOf()(images))
    model = keras.Model(images, resized + Upsampling()(coarse, images))
    assert model.output.shape == (None, None, None, 2)
    harness.assert_close(model.predict_on_batch(np.ones((2, 5, 7, 2))), np.full((2, 5, 7, 2), 3))

    as_one_output = AsOneOutput()(images)
    model = keras.Model(images, tf_roiops.layers.Interpolate()(coarse, as_one_output))
    with pytest.raises(TypeError, match="one output for each side"):
        model(np.ones((2, 5, 7, 2)))


def test_integer_costs_are_never_rounded():
    costs = np.int32([[1, 0], [0, 1]]) + 2**25
    for given in costs, costs.tolist():
        with pytest.raises(ValueError, match="jax_enable_x64"):
            tf_roiops.linear_assignment(given)
    with pytest.raises(Exception, match="linear_assignment"):
        jax.block_until_ready(jax.jit(tf_roiops.linear_assignment)(costs))
    with jax.enable_x64():
        assert tf_roiops.linear_assignment(costs).tolist() == [1, 0]
    assert tf_roiops.linear_assignment(costs - 2**25).tolist() == [1, 0]


def test_classes_beyond_31_bits_stay_apart():
    classes = np.uint32([2**31 + 1, 2**31 + 2])
    assert tf_roiops.nms(BOX * 2, [0.9, 0.8], 2, classes=classes).tolist() == [0, 1]


def test_a_list_of_arrays_keeps_their_type():
    with pytest.raises(TypeError, match="bfloat16"):
        tf_roiops.box_iou([jnp.ones(4, "bfloat16")], BOX)
    with jax.enable_x64():
        assert tf_roiops.interpolate([jnp.ones((2, 2, 1), "float64")], 3).dtype == np.float64


def test_lists_of_other_lengths_are_refused_under_jit():
    boxes, scores = [np.ones((2, 4)), np.ones((1, 4))], [np.ones(1), np.ones(2)]
    with pytest.raises(ValueError, match="as many rows"):
        jax.jit(lambda *given: tf_roiops.nms(*given, 2))(boxes, scores)


def test_a_function_of_stock_ops_is_exported_with_symbolic_sizes():
    shapes = jax.export.symbolic_shape("b, n")
    specs = jax.ShapeDtypeStruct((shapes[0], 3), "f"), jax.ShapeDtypeStruct((shapes[1], 2), "i")
    exported = jax.export.export(jax.jit(tf_roiops.take_rows))(*specs)
    got = exported.call(jnp.arange(6.0).reshape(2, 3), jnp.array([[1, 2], [2, 1]]))
    assert got.tolist() == [[1, 2], [5, 4]]
