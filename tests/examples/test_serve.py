"""examples/serve.c, built and run by the commands in docs/serving.md, gives Python's numbers."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_roiops
from tests.support import harness, models
from tf_roiops._tensorflow import library

pytestmark = pytest.mark.extended

ROOT = Path(__file__).parents[2]
LIBRARY = Path(tf_roiops.library_path())
OUTPUT = "StatefulPartitionedCall_1:0"
IMAGES = ["serving_default_images:0", "1,32,32,3", "images.bin"]
BOXES = ["serving_default_boxes:0", "1,1,4", "boxes.bin"]


def blocks(language: str) -> list[str]:
    page = (ROOT / "docs/serving.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


BUILD, RUN, SHOW_NAMES = blocks("sh")


@dataclasses.dataclass
class Host:
    """A folder with the manual's models and inputs, and the program."""

    folder: Path
    model: Any
    inputs: list[np.ndarray]

    def shell(self, script: str) -> str:
        variables = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(Path(tf_roiops.__file__).parents[1]),
        }
        return subprocess.check_output(
            ["sh", "-ec", script], cwd=self.folder, env=os.environ | variables, text=True
        )

    def serve(self, *arguments: str | Path, status: int = 0, **variables: str) -> str:
        """Returns what the program printed as its result, or as its error."""
        result = subprocess.run(
            ["./serve", *arguments], cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result.stderr if status else result.stdout

    def assert_is_pythons(self, printed: str, model: Any = None) -> None:
        shape, *numbers = printed.split()
        served = np.array(numbers, np.float32).reshape([int(x) for x in shape.split(",")])
        expected = np.asarray((model or self.model)(self.inputs))
        assert np.ptp(expected) > 0.01
        harness.assert_close(served, expected)


@pytest.fixture(scope="module")
def host(tmp_path_factory: pytest.TempPathFactory) -> Host:
    folder = tmp_path_factory.mktemp("serving")
    (folder / "examples").symlink_to(ROOT / "examples")
    page: dict[str, Any] = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        exec("".join(blocks("python")), page)
    host = Host(folder, page["model"], [page["image"], page["box"]])
    host.shell(f'cc() {{ command cc -std=c11 -Wall -Wextra -Werror "$@"; }}\n{BUILD}')
    return host


def test_the_manuals_command_gives_pythons_numbers(host: Host) -> None:
    host.assert_is_pythons(host.shell(RUN))


def test_the_manuals_names_are_those_that_tensorflow_shows(host: Host) -> None:
    assert set(re.findall(r"name: (\S+)", host.shell(SHOW_NAMES))) == {OUTPUT, IMAGES[0], BOXES[0]}


def test_the_portable_model_needs_no_op_library(host: Host) -> None:
    host.assert_is_pythons(host.serve("models/pooler/1", OUTPUT, *IMAGES, *BOXES))


@pytest.mark.skipif(not library.XLA_AVAILABLE, reason="built without XLA")
def test_a_compiled_model_needs_the_xla_library_too(host: Host) -> None:
    model = models.detector()
    compiled = tf.function(lambda images, boxes: model([images, boxes]), jit_compile=True)
    signature = [tf.TensorSpec(x.shape, name=x.name) for x in model.inputs]
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda images, boxes: compiled(images, boxes), signature)
    archive.write_out(str(host.folder / "compiled"), verbose=False)
    call = ["compiled", OUTPUT, *IMAGES, *BOXES]
    assert "libtf_roiops_xla" in host.serve("--load", LIBRARY, *call, status=1)
    both = ["--load", LIBRARY, "--load", LIBRARY.with_name("libtf_roiops_xla.so")]
    host.assert_is_pythons(host.serve(*both, *call), model)


def test_the_manuals_files_are_all_that_a_host_needs(host: Host, tmp_path: Path) -> None:
    tensorflow = Path(tf.sysconfig.get_lib())
    kernels = [x for folder in LIBRARY.parents[:2] for x in folder.glob("libtf_roiops_kernels.so")]
    openmp = tensorflow.parent.glob("tensorflow.libs/libomp-*")
    for file in [*tensorflow.glob("libtensorflow_*.so.2"), *openmp, LIBRARY, *kernels]:
        shutil.copy(file, tmp_path)
    call = ["--load", tmp_path / LIBRARY.name, "model", OUTPUT, *IMAGES, *BOXES]
    log = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(tmp_path / "log")}
    host.assert_is_pythons(host.serve(*call, LD_LIBRARY_PATH=str(tmp_path), **log))
    loaded = re.findall(
        r"calling init: (.*)", "".join(x.read_text() for x in tmp_path.glob("log.*"))
    )
    assert str(tmp_path / "libtensorflow_cc.so.2") in loaded
    assert [x for x in loaded if "python" in x.removeprefix(str(tmp_path))] == []
    shutil.rmtree(tmp_path)  # TensorFlow's libraries take most of a gigabyte.


def test_a_native_model_is_refused_without_the_op_library(host: Host) -> None:
    assert "not registered 'Roiops" in host.serve("model", OUTPUT, *IMAGES, *BOXES, status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model"], "Usage: serve"),
        (["model", OUTPUT, *IMAGES[:2]], "Usage: serve"),
        (["--load", "absent.so", "model", OUTPUT], "Could not load a library: absent.so"),
        (["absent", OUTPUT], "Could not load the model"),
        (["model", "absent:0"], "no tensor absent:0"),
        (["model", "StatefulPartitionedCall_1:1"], "no tensor StatefulPartitionedCall_1:1"),
        (["model", "saver_filename:0"], "saver_filename:0 must be float32"),
        (["model", OUTPUT, BOXES[0], "1x1x4", "boxes.bin"], "but it is 1x1x4"),
        (["model", OUTPUT, BOXES[0], f"{2**62},4", "boxes.bin"], "A shape must be"),
        (["model", OUTPUT, BOXES[0], "1,2,4", "boxes.bin"], "boxes.bin must hold 32 bytes"),
        (["model", OUTPUT, *BOXES[:2], "absent.bin"], "Could not open absent.bin"),
        (["model", OUTPUT, *BOXES], "serving_default_images"),
    ],
)
def test_a_mistake_is_named(host: Host, arguments: list[str], message: str) -> None:
    assert message in host.serve("--load", LIBRARY, *arguments, status=1)
