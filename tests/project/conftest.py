import os

import pytest

from build_support import settings


@pytest.fixture
def no_switches(tmp_path, monkeypatch):
    for name in [x for x in os.environ if x.startswith("TF_ROIOPS_") or x == "CUDA_HOME"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TF_ROIOPS_BUILD_DIR", str(tmp_path / "a build"))


@pytest.fixture
def project(no_switches, tmp_path, monkeypatch):
    """An empty project, in a folder whose name needs quoting."""
    root = tmp_path / "a project"
    root.mkdir()
    monkeypatch.setattr(settings, "ROOT", root)
    return root
