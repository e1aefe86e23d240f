import pytest

import tf_roiops


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.fixture(params=["export_onnx", "export_litert"])
def export(request):
    return getattr(tf_roiops, request.param)
