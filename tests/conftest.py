"""Fixtures for the whole suite. TensorFlow is imported late, since some tests never need it."""

import contextlib
import functools
import os
import platform
from pathlib import Path

import pytest

from tests.support import marks
from tests.support.standalone import builds
from tests.support.standalone.runner import MODES, Runner

pytest.register_assert_rewrite("tests.support.harness")
# Otherwise the first process would claim nearly all of a card's memory.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

IS_JAX = os.environ.get("KERAS_BACKEND") == "jax"
if IS_JAX:
    os.environ.setdefault("JAX_NUM_CPU_DEVICES", "4")
    # Nearly all of the tests' time goes on compiling small programs.
    os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
# The suites that `make test-jax` runs too, except for their tests that are marked `tensorflow`.
COMMON = (
    "ops/test_values.py",
    "ops/test_vectorizing.py",
    "ops/test_channels_first.py",
    "ops/test_byte_maps.py",
    "ops/test_layers_in_models.py",
    "export/test_keras_files.py",
    "peers/test_ops.py",
    "peers/test_migration.py",
    "peers/test_keras_hub.py",
    "boxes/test_edge_cases.py",
    "boxes/test_multilevel_roi_align.py",
    "boxes/test_roi_align.py",
    "matching/test_boxes.py",
    "overlap/test_corners.py",
)


@functools.cache
def _why_no_gpu():
    import tensorflow as tf

    import tf_roiops

    if not tf.config.list_physical_devices("GPU"):
        return "TensorFlow sees no GPU"
    with tf.device("GPU:0"):
        pooled = tf_roiops.roi_align(tf.ones([1, 2, 2, 1]), [[0.0, 0.0, 2.0, 2.0]], 1)
    # Without a GPU kernel TensorFlow falls back to the CPU and says nothing.
    return None if "GPU" in pooled.device else "tf_roiops was built without CUDA"


def pytest_configure(config):
    # To skip them all would look like a pass.
    if config.option.markexpr.startswith("gpu") and (reason := _why_no_gpu()):
        pytest.exit(f"The GPU tests cannot run: {reason}. `python -m tf_roiops` says why.", 1)


def pytest_ignore_collect(collection_path):
    if not collection_path.match("test_*.py"):
        return None
    name = collection_path.relative_to(Path(__file__).parent).as_posix()
    return (name.startswith("jax/") != IS_JAX and name not in COMMON) or None


@pytest.hookimpl(tryfirst=True)  # Before `-m` reads the marks.
def pytest_collection_modifyitems(items):
    for item in items:
        twin = getattr(item, "callspec", None) and item.callspec.params.get("either") == "twin"
        if twin or "portable" in item.fixturenames:
            item.add_marker(pytest.mark.tensorflow)
        # JAX compiles every call, and the kernels have met every combination under TensorFlow.
        elif IS_JAX and item.path.parent.name != "jax":
            item.add_marker(pytest.mark.covers, append=False)
    marks.thin_out(items)


@pytest.fixture(autouse=IS_JAX)
def float64_where_it_is_named(request):
    """All other tests run in JAX's default mode, which has no types of 64 bits."""
    import jax

    with jax.enable_x64("float64" in request.node.name):
        yield


def _on_device(kind):
    if IS_JAX:
        return contextlib.nullcontext()
    import tensorflow as tf

    if kind == "gpu":
        if reason := _why_no_gpu():
            pytest.skip(reason)
        tf.config.experimental.enable_tensor_float_32_execution(False)
    return tf.device(f"{kind.upper()}:0")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    """Runs the test once on each kind of device, and gives its name: "cpu" or "gpu"."""
    with _on_device(request.param):
        yield request.param


@pytest.fixture
def cpu():
    """Keeps the test on the CPU even where there is a GPU."""
    with _on_device("cpu"):
        yield


@pytest.fixture(scope="session")
def runner():
    """Both back ends without TensorFlow, under ASan and UBSan."""
    with Runner(builds.address_runner()) as started:
        yield started


@pytest.fixture(scope="session")
def package_runner():
    """The package's own CPU kernels, with their heap counted."""
    with Runner(builds.package_runner()) as started:
        yield started


@pytest.fixture(params=["baseline", "avx2", "avx512"][: 3 if platform.machine() == "x86_64" else 1])
def run_on_cpu(request, runner):
    """`runner`'s CPU back end, once for each instruction set."""
    if request.param not in runner.instruction_sets:
        pytest.skip("this processor has no AVX2")
    return functools.partial(runner.cpu, instruction_set=request.param)


@pytest.fixture
def portable(cpu):
    import tf_roiops

    with tf_roiops.portable():
        yield


@pytest.fixture(params=["native", "twin"])
def either(request):
    """Runs the test with the native op, and again with its portable implementation."""
    import tf_roiops

    with tf_roiops.portable() if request.param == "twin" else contextlib.nullcontext():
        yield


@pytest.fixture(params=MODES)
def on_cuda(request, runner):
    """`runner`'s CUDA back end, with and without determinism."""
    return functools.partial(runner.cuda, mode=request.param)


@pytest.fixture(scope="session")
def counting_runner():
    """The CUDA back end, with its sectors and steps counted."""
    with Runner(builds.counting_runner()) as started:
        yield started
