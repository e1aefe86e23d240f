"""The loader refuses a library that cannot work, and says how to mend it."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import types
import unittest.mock
from pathlib import Path

import pytest
import tensorflow as tf

from tf_roiops._tensorflow import library

PACKAGE = Path(library.library_path()).parent
MAJOR, MINOR = (int(part) for part in tf.__version__.split(".")[:2])


@pytest.fixture
def package(tmp_path):
    """A copy of the package to damage. Its libraries are links, so no op is registered twice."""
    copy = tmp_path / "tf_roiops"
    shutil.copytree(
        PACKAGE,
        copy,
        ignore=shutil.ignore_patterns("*.so", "__pycache__"),
        copy_function=shutil.copyfile,
    )
    for name in "libtf_roiops.so", "libtf_roiops_kernels.so":
        (copy / name).symlink_to(PACKAGE / name)
    claim_built_for(copy, tf.__version__)
    return copy


def load(package):
    core = types.SimpleNamespace(**runpy.run_path(str(package / "_core/library.py")))
    with unittest.mock.patch.dict(sys.modules, {"tf_roiops._core.library": core}):
        return runpy.run_path(str(package / "_tensorflow/library.py"))


def claim_built_for(package, *versions):
    info = {**library.BUILD_INFO, "adapters": dict.fromkeys(versions, ".")}
    (package / "build_info.json").write_text(json.dumps(info))


def corrupt(path):
    path.unlink(missing_ok=True)
    path.write_text("not a library")


@pytest.mark.extended
def test_import_under_another_tensorflow_gives_both_versions_and_the_command(package):
    other = f"{MAJOR}.{MINOR - 1}.0"
    claim_built_for(package, other)
    command = [sys.executable, "-c", "import tf_roiops"]
    result = subprocess.run(command, cwd=package.parent, capture_output=True, text=True)
    assert result.returncode == 1
    assert f"built for TensorFlow {other}, but {tf.__version__} is installed" in result.stderr
    assert "-m pip install --force-reinstall --no-deps --no-cache-dir" in result.stderr


def test_versions_are_compared_before_the_library_is_opened(package):
    claim_built_for(package, f"{MAJOR}.{MINOR + 1}.0")
    corrupt(package / "libtf_roiops.so")
    with pytest.raises(ImportError, match="is installed"):
        load(package)


def test_another_patch_release_is_accepted(package):
    claim_built_for(package, f"{MAJOR}.{MINOR}.99")
    assert load(package)["library_path"]() == str(package / "libtf_roiops.so")


def test_a_wheel_loads_the_adapter_for_this_tensorflow(package):
    adapters = {f"{MAJOR}.{MINOR + step}.0": f"adapter{step}" for step in (-1, 0, 1)}
    (package / "build_info.json").write_text(
        json.dumps(library.BUILD_INFO | {"adapters": adapters})
    )
    (package / "adapter0").mkdir()
    (package / "libtf_roiops.so").rename(package / "adapter0/libtf_roiops.so")
    assert load(package)["library_path"]() == str(package / "adapter0/libtf_roiops.so")


def test_outside_a_wheels_range_the_error_says_what_to_install(package):
    claim_built_for(package, "1.1.0", "1.2.3")
    with pytest.raises(ImportError, match=r"1\.1 to 1\.2, .* pip install 'tensorflow.*==1\.2\.\*'"):
        load(package)


def test_a_missing_tensorflow_is_named_with_the_cure(package, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    with pytest.raises(ImportError, match=f"pip install 'tensorflow=={MAJOR}.{MINOR}"):
        load(package)


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///src/tf_roiops", "dir_info": {}}, "file:///src/tf_roiops"),
        (
            {"url": "file:///repo", "vcs_info": {"vcs": "git", "commit_id": "1a"}},
            "git+file:///repo@1a",
        ),
        ({"url": "file:///a.whl", "archive_info": {}}, ".  (in tf_roiops' source folder)"),
    ],
)
def test_the_command_to_rebuild_names_the_source_that_was_installed(package, origin, source):
    (record := package.with_name("tf_roiops-0.1.0.dist-info")).mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin))
    claim_built_for(package, "1.1.0")
    with pytest.raises(ImportError) as caught:
        load(package)
    assert str(caught.value).endswith(f"--no-cache-dir {source}")


@pytest.mark.parametrize(
    "missing", ["libtf_roiops.so", "libtf_roiops_kernels.so", "build_info.json"]
)
def test_an_unbuilt_checkout_is_told_to_build_in_place(package, missing):
    (package / missing).unlink()
    (package.parent / "setup.py").touch()
    (package.parent / "cc").mkdir()
    with pytest.raises(ImportError, match=r"no native library.*setup\.py build_ext --inplace"):
        load(package)


@pytest.mark.parametrize("name", ["libtf_roiops.so", "libtf_roiops_kernels.so"])
def test_a_damaged_library_is_an_import_error_with_the_cause(package, name):
    corrupt(package / name)
    with pytest.raises(ImportError, match=rf"(?s)failed to load.*{name}.*\nRebuild it"):
        load(package)


def test_a_tensorflow_with_other_flags_is_refused_before_the_library_is_opened(package):
    flags = ["-DEIGEN_MAX_ALIGN_BYTES=16"]
    info = json.loads((package / "build_info.json").read_text()) | {"abi_flags": flags}
    (package / "build_info.json").write_text(json.dumps(info))
    corrupt(package / "libtf_roiops.so")
    with pytest.raises(ImportError, match=f"not compiled with {flags[0]}.\n.* PyPI's"):
        load(package)


def test_the_xla_library_is_optional(package):
    assert load(package)["XLA_AVAILABLE"] is False


def test_a_damaged_xla_library_only_warns(package):
    corrupt(package / "libtf_roiops_xla.so")
    with pytest.warns(RuntimeWarning, match="without XLA"):
        assert load(package)["XLA_AVAILABLE"] is False


def test_an_xla_library_that_was_built_loads():
    built = (PACKAGE / "libtf_roiops_xla.so").exists()
    assert library.XLA_AVAILABLE is built


@pytest.mark.extended
def test_library_path_alone_gives_a_host_the_ops(tmp_path):
    script = "import sys, tensorflow as tf; print(*dir(tf.load_op_library(sys.argv[1])))"
    command = [sys.executable, "-c", script, library.library_path()]
    names = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    assert any("roi_align" in name for name in names)


def symbols_of(name):
    listing = subprocess.check_output(["nm", "--dynamic", "--demangle", PACKAGE / name], text=True)
    assert listing
    return [line[19:] for line in listing.splitlines()]


@pytest.mark.parametrize("name", ["libtf_roiops.so", "libtf_roiops_kernels.so"])
def test_no_library_needs_or_exports_the_cuda_runtime(name):
    # Either would tie it to a driver, or to the stubs that only TensorFlow's GPU wheel has.
    assert [x for x in symbols_of(name) if re.fullmatch(r"_*cuda\w+", x)] == []


def test_the_kernels_library_is_free_of_any_framework():
    def foreign(name):
        return [x for x in symbols_of(name) if re.search(r"\b(tensorflow|tsl|xla|absl)::", x)]

    assert foreign("libtf_roiops.so") and not foreign("libtf_roiops_kernels.so")


@pytest.mark.bazel
def test_bazel_tests_the_library_that_it_built():
    assert "bazel-out" in Path(library.library_path()).resolve().parts


@pytest.mark.extended
def test_the_import_needs_no_private_module_of_tensorflows():
    """TensorFlow has loaded its own modules by then, so only our imports of them fail."""
    script = """
import builtins, keras, tensorflow as tf
plain = builtins.__import__
def guarded(name, scope=None, *others, **options):
    if name.startswith("tensorflow.python") and "tf_roiops" in (scope or {}).get("__name__", ""):
        raise ImportError(name)
    return plain(name, scope, *others, **options)
builtins.__import__ = guarded
import tf_roiops
pool = tf_roiops.layers.RoIAlign(1)
maps = tf.ones([3, 1, 4, 4, 1])
assert tf.vectorized_map(lambda x: pool(x, [[0, 0, 2, 2]]), maps).numpy().sum() == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True)
