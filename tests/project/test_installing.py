"""Each way of installing works. These download TensorFlow into environments of their own."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from build_support import jax_install, settings, tensorflow_install, wheel_targets
from build_support.settings import ROOT

pytestmark = pytest.mark.slow

# Bins of a ramp along x equal their centres, 2 and 4, less half a pixel.
USE_THE_PACKAGE = """
import importlib.metadata, json, numpy as np, tensorflow as tf, tf_roiops
ramp = np.tile(np.arange(8, dtype="float32"), (8, 1))[None, :, :, None]
pooled = tf_roiops.roi_align(ramp, [[[1.0, 1.0, 5.0, 5.0]]], output_size=(1, 2), aligned=True)
print(json.dumps({
    "pooled": np.ravel(pooled).tolist(),
    "library": tf_roiops.library_path(),
    "tensorflows": sorted(
        f"{d.name.replace('_', '-')} {d.version}" for d in importlib.metadata.distributions()
        if d.name.replace("_", "-") in ("tensorflow", "tensorflow-cpu")
    ),
}))
"""


class Environment:
    """A new virtual environment, whose commands run away from any checkout."""

    def __init__(self, folder, objects):
        venv.create(folder, with_pip=True)
        self.folder = folder
        self.variables = {
            **{k: v for k, v in os.environ.items() if k != "PYTHONPATH"},
            "TF_ROIOPS_BUILD_DIR": str(objects),
            "TF_ROIOPS_CUDA": "0",
            "TF_ROIOPS_XLA": "0",
        }

    def python(self, *arguments, status=0):
        command = [self.folder / "bin/python", *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def pip(self, *arguments):
        self.python("-m", "pip", *arguments)

    def check_package(self):
        """Runs an op from the installed package, and returns the TensorFlows that are there."""
        report = json.loads(self.python("-c", USE_THE_PACKAGE).stdout)
        assert report["pooled"] == pytest.approx([1.5, 3.5])
        assert Path(report["library"]).is_relative_to(self.folder)
        return report["tensorflows"]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository that holds the working tree's files and nothing built."""
    folder = tmp_path_factory.mktemp("checkout")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """A build folder for all the installs, so that each source is compiled as seldom as can be."""
    return tmp_path_factory.mktemp("objects")


@pytest.fixture(scope="module")
def shared_environment(tmp_path_factory, objects):
    environment = Environment(tmp_path_factory.mktemp("environment"), objects)
    environment.pip("install", "tensorflow-cpu==2.20.0")
    yield environment
    shutil.rmtree(environment.folder)


@pytest.fixture
def user(shared_environment):
    """An environment whose TensorFlow is not the one that pip would choose."""
    shared_environment.pip("uninstall", "--yes", "tf_roiops")
    return shared_environment


def test_installing_a_checkout_keeps_the_users_tensorflow(user, checkout):
    user.pip("install", checkout)
    assert user.check_package() == ["tensorflow-cpu 2.20.0"]


def test_a_git_url_installs(user, checkout):
    user.pip("install", f"git+{checkout.as_uri()}")
    assert user.check_package() == ["tensorflow-cpu 2.20.0"]


def test_a_wheel_holds_only_the_package_and_leaves_tensorflow_alone(user, checkout, tmp_path):
    user.pip("wheel", "--no-deps", "--wheel-dir", tmp_path, checkout)
    (wheel,) = tmp_path.glob("*-linux_*.whl")
    info = f"tf_roiops-{settings.package_version()}.dist-info"
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {"tf_roiops", info}
        assert "tf_roiops/py.typed" in archive.namelist()
        assert "Requires-Dist: tensorflow" not in archive.read(f"{info}/METADATA").decode()
    user.pip("install", wheel)
    assert user.check_package() == ["tensorflow-cpu 2.20.0"]


def test_an_sdist_made_under_another_tensorflow_installs(user, checkout, tmp_path):
    script = "import sys, build_support.backend as backend; backend.build_sdist(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=checkout, check=True)
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert [name for name in archive.getnames() if name.endswith((".so", ".o"))] == []
    user.pip("install", "--no-cache-dir", sdist)
    assert user.check_package() == ["tensorflow-cpu 2.20.0"]


def test_an_install_brings_tensorflow_and_is_mended_after_a_change(checkout, objects, tmp_path):
    user = Environment(tmp_path / "environment", objects)
    user.pip("install", checkout)
    (brought,) = user.check_package()

    user.pip("install", "tensorflow==2.21.0")
    error = user.python("-c", "import tf_roiops", status=1).stderr
    assert f"built for TensorFlow {brought.split()[1]}, but 2.21.0 is installed" in error
    command = error.split("Rebuild it with: ")[-1]
    subprocess.run(command, shell=True, cwd=tmp_path, env=user.variables, check=True)
    assert user.check_package() == ["tensorflow 2.21.0"]
    shutil.rmtree(user.folder)


def test_the_prebuilt_wheel_needs_no_compiler_and_survives_upgrades(objects, tmp_path):
    subprocess.run(["make", "wheel"], cwd=ROOT, check=True)
    target = wheel_targets.choose(platform.machine())
    wheel = ROOT / "dist" / f"tf_roiops-{settings.package_version()}-py3-none-{target.platform}.whl"
    assert wheel.stat().st_size < 100e6
    user = Environment(tmp_path / "environment", objects)
    user.variables["PATH"] = str(user.folder / "bin")
    user.pip("install", wheel)
    assert "needs TensorFlow. Run:" in user.python("-c", "import tf_roiops", status=1).stderr
    for jax in f"jax=={jax_install.RANGE[0]}", "jax":
        user.pip("install", "--upgrade", jax)
        report = user.python("-m", "tf_roiops").stdout
        assert "All checks passed" in report and "JAX" in report and "under XLA" not in report
    user.pip("uninstall", "--yes", "jax", "jaxlib")
    for version in tensorflow_install.MINOR_VERSIONS:
        user.pip("install", f"{target.tensorflow}=={version}.*")
        (installed,) = user.check_package()
        assert installed.startswith(f"{target.tensorflow} {version}.")
        assert ("under XLA" in user.python("-m", "tf_roiops").stdout) == (version != "2.19")
    shutil.rmtree(user.folder)
