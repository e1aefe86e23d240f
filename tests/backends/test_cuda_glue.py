"""The code between our kernels and NVIDIA's libraries, run against stand-ins for those."""

import os
import subprocess
from pathlib import Path

import pytest

from build_support import settings, tensorflow_install

pytestmark = pytest.mark.extended

GLUE = Path(__file__).with_name("glue")


def nvcc(toolkit, *arguments):
    command = [*toolkit.command(), "-std=c++17", "-I.", "-cudart=none", *arguments]
    return subprocess.run(command, cwd=settings.ROOT, capture_output=True, text=True)


@pytest.fixture(scope="module")
def run_glue(toolkit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("glue")
    library, program = folder / "libcublas.so.12", folder / "glue"
    sources = [GLUE / "main.cc", "cc/cuda/cublas.cc", "cc/cuda/launch_failure.cc"]
    for done in (
        nvcc(toolkit, "-shared", "-Xcompiler=-fPIC", GLUE / "stand_ins.cc", "-o", library),
        nvcc(toolkit, *sources, f"-L{folder}", "-l:libcublas.so.12", "-ldl", "-o", program),
    ):
        assert done.returncode == 0, done.stderr
    (folder / "libcuda.so.1").symlink_to(library)
    variables = os.environ | {"LD_LIBRARY_PATH": str(folder)}
    return lambda task: subprocess.check_output(
        [program, task], env=variables, text=True, timeout=60
    )


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        ("209", "TF_ROIOPS_CUDA_ARCHS=61."),
        ("222", "TF_ROIOPS_CUDA_ARCHS=61."),
        ("35", "Update the driver"),
    ],
    ids=["no_machine_code", "ptx_too_new", "driver_too_old"],
)
def test_a_failed_launch_names_the_card_the_build_and_the_cure(run_glue, toolkit, error, cure):
    message = run_glue(error)
    assert "The card is GTX 1080 (sm_61), and its driver runs CUDA 12.2." in message
    assert f"built with CUDA {toolkit.version} for sm_75 sm_90." in message
    assert cure in message


def test_another_failure_blames_neither_card_nor_driver(run_glue):
    assert run_glue("700") == "a CUDA launch failed: error 700."


def test_products_wait_only_for_those_on_their_own_stream(run_glue):
    assert run_glue("products") == "two streams: 2 at once, one stream: 1 at once"


def test_our_copy_of_cublas_is_its_real_header(toolkit, tmp_path):
    include = tensorflow_install.require().include / "external/cuda_cublas/include"
    if not include.exists():
        pytest.skip("this TensorFlow does not bring cuBLAS's header")
    check = ["-isystem", include, "-c", GLUE / "real_header.cc", "-o", os.devnull]
    done = nvcc(toolkit, *check)
    assert done.returncode == 0, done.stderr

    copy = Path("cc/cuda/cublas_copy.h")
    (tmp_path / copy).parent.mkdir(parents=True)
    for right, wrong in ("= 68", "= 69"), ("long long", "int"):
        (tmp_path / copy).write_text((settings.ROOT / copy).read_text().replace(right, wrong, 1))
        assert (
            "static assertion failed"
            in nvcc(toolkit, f"-Xcompiler=-iquote{tmp_path}", *check).stderr
        )
