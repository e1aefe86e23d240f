"""Which nvcc a build takes, and for which cards. The drivers and compilers are stand-ins."""

import re
import shutil
import sys

import pytest

from build_support import backend, cuda
from build_support.settings import BuildError

KNOWN = {"12.4": "50 60 70 75 80 86 89 90", "12.9": "50 60 70 75 80 86 89 90 100 120"}


def write_program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


class Machine:
    def __init__(self, folder):
        self.folder = folder

    def driver(self, version, *cards):
        lines = "".join(f"{version}.10.01, {card}\\n" for card in cards)
        write_program(self.folder / "bin/nvidia-smi", f"printf '{lines}'")

    def nvcc(self, release, place="bin", compiles=True):
        codes = " ".join(f"sm_{x}" for x in KNOWN.get(release, "75 80 86 89 90 100 120").split())
        trial = "true" if compiles else "echo 'error: unsupported GNU version!' >&2; exit 1"
        script = f"""case $1 in
            --version) echo 'Cuda compilation tools, release {release}, V{release}.1';;
            --list-gpu-code) echo {codes};;
            *) {trial};;
        esac"""
        return write_program(self.folder / place / "nvcc", script)


@pytest.fixture
def machine(no_switches, tmp_path, monkeypatch):
    """Has a C++ compiler, and neither a driver nor a toolkit."""
    monkeypatch.setenv("CXX", shutil.which("c++"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(cuda, "_SYSTEM_NVCC", str(tmp_path / "cuda*/bin/nvcc"))
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site")])
    return Machine(tmp_path)


@pytest.mark.parametrize("release", ["12.9", "13.0"])
def test_without_a_card_one_architecture_is_built_unless_switched_off(
    machine, monkeypatch, release
):
    machine.nvcc(release)
    toolkit, _ = cuda.find()
    assert (toolkit.version, toolkit.architectures) == (release, [75])
    monkeypatch.setenv("TF_ROIOPS_CUDA", "0")
    assert cuda.find()[0] is None


@pytest.mark.parametrize(
    ("release", "cards", "built"),
    [
        ("12.9", ["8.6", "6.1", "8.6"], [60, 86]),
        ("12.9", ["12.0"], [120]),
        ("12.4", ["12.0"], [90]),
    ],
)
def test_each_card_gets_the_latest_architecture_that_it_can_run(machine, release, cards, built):
    machine.driver(570, *cards)
    machine.nvcc(release)
    assert cuda.find()[0].architectures == built


def test_chosen_architectures_get_machine_code_and_the_newest_also_ptx(machine, monkeypatch):
    machine.nvcc("12.9")
    monkeypatch.setenv("TF_ROIOPS_CUDA_ARCHS", "12.0;sm_86")
    targets = [flag.split("code=")[-1] for flag in cuda.find()[0].command() if "code=" in flag]
    assert targets == ["sm_86", "sm_120", "compute_120"]


@pytest.mark.parametrize(
    ("driver", "nvcc", "reason"),
    [
        (None, ["11.8"], r"version 11\.8, not 12 or 13"),
        (None, ["12.4", "bin", False], "cannot compile with .*unsupported GNU version"),
        ([550, "8.6"], ["13.0"], "needs driver 580, and this machine has 550.*cuda-nvcc=12.9"),
        ([580, "7.0"], ["13.0"], "as old as sm_70.*cuda-nvcc=12.9"),
        ([510, "8.6"], ["12.9"], "needs driver 525 or later"),
        ([550, "8.6"], None, "nvcc was not found.*cuda-nvcc=12.9"),
    ],
)
def test_an_unsuitable_nvcc_is_passed_over_with_the_cure_unless_cuda_is_demanded(
    machine, monkeypatch, driver, nvcc, reason
):
    if driver:
        machine.driver(*driver)
    if nvcc:
        machine.nvcc(*nvcc)
    toolkit, said = cuda.find()
    assert toolkit is None and re.search(reason, said)
    assert cuda.requirements() == []
    monkeypatch.setenv("TF_ROIOPS_CUDA", "1")
    with pytest.raises(BuildError, match=reason):
        cuda.find()


def test_an_older_toolkit_beside_one_too_new_for_the_driver_is_taken(machine):
    machine.driver(550, "8.6")
    machine.nvcc("13.0")
    older = machine.nvcc("12.4", "cuda-12.4/bin")
    assert cuda.find()[0].nvcc == older


def test_a_build_for_another_machine_may_outrun_this_driver_but_says_so(
    machine, monkeypatch, capsys
):
    machine.driver(550, "8.6")
    machine.nvcc("13.0")
    monkeypatch.setenv("TF_ROIOPS_CUDA_ARCHS", "90")
    assert cuda.find()[0] is None
    monkeypatch.setenv("TF_ROIOPS_CUDA", "1")
    assert cuda.find()[0].version == "13.0"
    assert "will not run here" in capsys.readouterr().err


@pytest.mark.parametrize("broken", [False, True])
def test_pip_brings_an_nvcc_that_the_driver_can_run(machine, monkeypatch, broken):
    monkeypatch.setattr(backend.tensorflow_install, "find", lambda: "found")
    monkeypatch.setattr(backend.build_meta, "get_requires_for_build_wheel", lambda _: [])
    if broken:
        machine.nvcc("12.4", compiles=False)
    assert backend.get_requires_for_build_wheel() == []
    machine.driver(580, "8.9")
    assert "nvidia-cuda-nvcc==13.0.*" in backend.get_requires_for_build_wheel()
    brought = machine.nvcc("13.0", "site/nvidia/cu13/bin")
    assert cuda.find()[0].nvcc == brought
    assert backend.get_requires_for_build_wheel() == []


@pytest.mark.parametrize("name", ["TF_ROIOPS_CUDA", "TF_ROIOPS_CUDA_ARCHS"])
def test_a_misspelt_switch_is_refused(machine, monkeypatch, name):
    machine.nvcc("12.9")
    monkeypatch.setenv(name, "all")
    with pytest.raises(BuildError, match=f"{name} must be .* but it is 'all'"):
        cuda.find()
