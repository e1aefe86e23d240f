"""The build is incremental and obeys its switches, and each way of installing works.

The tests marked slow download TensorFlow and install into environments of their own.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from build_support import cuda, libraries, settings, steps, tensorflow_install
from build_support.settings import ROOT, BuildError


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project with no switches set, in a folder whose name needs quoting."""
    root = tmp_path / "a project"
    root.mkdir()
    monkeypatch.setattr(settings, "ROOT", root)
    for name in [name for name in os.environ if name.startswith("TF_ROIOPS_")]:
        monkeypatch.delenv(name)
    return root


def compile_step(source, *flags):
    return steps.Step(source, [*settings.compiler(), *flags, "-c", source], "a.o")


@pytest.fixture
def built(project):
    """The step, already run, for a source that reaches inner.h through outer.h."""
    (project / "inner.h").write_text("const int kValue = 1;\n")
    (project / "outer.h").write_text("#include <inner.h>\n")
    (project / "a.cc").write_text('#include "outer.h"\nint Value() { return kValue; }\n')
    step = compile_step("a.cc", f"-I{project}")
    steps.run_all([step], jobs=1)
    return step


def test_an_unchanged_source_is_not_compiled_again(project, built, capsys):
    (project / "a.cc").touch()
    capsys.readouterr()
    steps.run_all([built], jobs=1)
    assert capsys.readouterr().out == ""


def test_a_change_in_an_indirect_header_gives_a_new_object(project, built):
    before = built.output.read_bytes()
    (project / "inner.h").write_text("const int kValue = 2;\n")
    steps.run_all([built], jobs=1)
    assert built.output.read_bytes() != before


def test_other_flags_get_an_object_of_their_own(project, built):
    optimised = compile_step("a.cc", f"-I{project}", "-O2")
    steps.run_all([optimised], jobs=1)
    assert optimised.output.read_bytes() != built.output.read_bytes()
    assert built.is_current()


def test_a_compile_error_stops_the_build_unless_the_step_is_optional(project, built):
    (project / "inner.h").write_text("#error broken header\n")
    with pytest.raises(BuildError, match="broken header"):
        steps.run_all([built], jobs=1)
    (error,) = steps.run_all([], jobs=1, optional=[built])
    assert "broken header" in str(error)


def install_nvcc(project, monkeypatch, release):
    nvcc = project / "toolkit/bin/nvcc"
    nvcc.parent.mkdir(parents=True)
    nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.1'\n")
    nvcc.chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(project / "toolkit"))


@pytest.mark.parametrize(("release", "oldest"), [("12.9", 70), ("13.0", 75)])
def test_cuda_is_included_when_found_unless_switched_off(project, monkeypatch, release, oldest):
    install_nvcc(project, monkeypatch, release)
    toolkit, _ = cuda.find()
    assert (toolkit.version, toolkit.architectures[0]) == (release, oldest)
    monkeypatch.setenv("TF_ROIOPS_CUDA", "0")
    assert cuda.find() == (None, "TF_ROIOPS_CUDA is 0")


def test_an_old_nvcc_is_passed_over_unless_cuda_is_demanded(project, monkeypatch):
    install_nvcc(project, monkeypatch, "11.8")
    assert cuda.find()[0] is None
    monkeypatch.setenv("TF_ROIOPS_CUDA", "1")
    with pytest.raises(BuildError, match=r"version 11\.8, not 12 or 13"):
        cuda.find()


def test_chosen_architectures_get_machine_code_and_the_newest_also_ptx(project, monkeypatch):
    install_nvcc(project, monkeypatch, "12.9")
    monkeypatch.setenv("TF_ROIOPS_CUDA_ARCHS", "12.0;sm_86")
    targets = [flag.split("code=")[-1] for flag in cuda.find()[0].command() if "code=" in flag]
    assert targets == ["sm_86", "sm_120", "compute_120"]


@pytest.mark.parametrize("name", ["TF_ROIOPS_CUDA", "TF_ROIOPS_CUDA_ARCHS"])
def test_a_misspelt_switch_is_refused(project, monkeypatch, name):
    install_nvcc(project, monkeypatch, "12.9")
    monkeypatch.setenv(name, "all")
    with pytest.raises(BuildError, match=f"{name} must be .* but it is 'all'"):
        cuda.find()


@pytest.mark.parametrize("jobs", ["0", "all"])
def test_a_bad_number_of_jobs_is_refused(monkeypatch, jobs):
    monkeypatch.setenv("TF_ROIOPS_JOBS", jobs)
    with pytest.raises(BuildError, match="TF_ROIOPS_JOBS must be a positive integer"):
        settings.jobs()


def test_xla_is_skipped_without_its_headers_unless_demanded(project, monkeypatch):
    tensorflow = tensorflow_install.TensorFlow("tensorflow", "2.19.1", str(project), {})
    assert "2.19.1 lacks the headers" in libraries.reason_to_skip_xla(tensorflow)
    monkeypatch.setenv("TF_ROIOPS_XLA", "1")
    with pytest.raises(BuildError, match="lacks the headers"):
        libraries.reason_to_skip_xla(tensorflow)


# Bins of a ramp along x equal their centres, 2 and 4, less half a pixel.
USE_THE_PACKAGE = """
import importlib.metadata, json, numpy as np, tensorflow as tf, tf_roiops
ramp = np.tile(np.arange(8, dtype="float32"), (8, 1))[None, :, :, None]
pooled = tf_roiops.roi_align(ramp, [[[1.0, 1.0, 5.0, 5.0]]], output_size=(1, 2), aligned=True)
print(json.dumps({
    "pooled": np.ravel(pooled).tolist(),
    "library": tf_roiops.library_path(),
    "tensorflows": sorted(
        f"{d.name} {d.version}" for d in importlib.metadata.distributions()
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


@pytest.mark.slow
def test_installing_a_checkout_keeps_the_users_tensorflow(user, checkout):
    user.pip("install", checkout)
    assert user.check_package() == ["tensorflow_cpu 2.20.0"]


@pytest.mark.slow
def test_a_git_url_installs(user, checkout):
    user.pip("install", f"git+{checkout.as_uri()}")
    assert user.check_package() == ["tensorflow_cpu 2.20.0"]


@pytest.mark.slow
def test_a_wheel_holds_only_the_package_and_requires_its_tensorflow(user, checkout, tmp_path):
    user.pip("wheel", "--no-deps", "--wheel-dir", tmp_path, checkout)
    (wheel,) = tmp_path.glob("*-linux_*.whl")
    info = f"tf_roiops-{settings.package_version()}.dist-info"
    with zipfile.ZipFile(wheel) as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {"tf_roiops", info}
        assert "tf_roiops/py.typed" in archive.namelist()
        assert "Requires-Dist: tensorflow-cpu==2.20.*" in archive.read(f"{info}/METADATA").decode()
    user.pip("install", wheel)
    assert user.check_package() == ["tensorflow_cpu 2.20.0"]


@pytest.mark.slow
def test_an_sdist_made_under_another_tensorflow_installs(user, checkout, tmp_path):
    script = "import sys, build_support.backend as backend; backend.build_sdist(sys.argv[1])"
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=checkout, check=True)
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert [name for name in archive.getnames() if name.endswith((".so", ".o"))] == []
    user.pip("install", "--no-cache-dir", sdist)
    assert user.check_package() == ["tensorflow_cpu 2.20.0"]


@pytest.mark.slow
def test_an_install_brings_tensorflow_and_is_mended_after_a_change(checkout, objects, tmp_path):
    user = Environment(tmp_path / "environment", objects)
    user.variables["TF_ROIOPS_XLA"] = "0"
    user.pip("install", checkout)
    (brought,) = user.check_package()

    user.pip("install", "tensorflow==2.21.0")
    error = user.python("-c", "import tf_roiops", status=1).stderr
    assert f"built for TensorFlow {brought.split()[1]}, but 2.21.0 is installed" in error
    command = error.split("Rebuild it with: ")[-1].split("(")[0]
    subprocess.run(command, shell=True, cwd=checkout, env=user.variables, check=True)
    assert user.check_package() == ["tensorflow 2.21.0"]
    shutil.rmtree(user.folder)
