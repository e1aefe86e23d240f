"""A build finds the user's TensorFlow, and never has pip overwrite one. Both are stand-ins here."""

import json
import os
import subprocess
import venv

import pytest

from build_support.settings import ROOT
from build_support.tensorflow_install import SUPPORTED

TENSORFLOW = """
__version__ = "{}"
class sysconfig:
    get_compile_flags = lambda: ["-I/include", "-DABI=1"]
"""
BUILD = f"""
import json, sys
sys.path.insert(0, {str(ROOT)!r})
from build_support import tensorflow_install
found = tensorflow_install.find()
print(json.dumps([found and found.version, tensorflow_install.requirements()]))
"""
# Starts the build as pip does: with another PYTHONPATH, and perhaps another interpreter.
INSTALLER = f"""
import os, subprocess, sys
hidden = {{**os.environ, "PYTHONPATH": "build-env", "PYTHONNOUSERSITE": "1"}}
sys.exit(subprocess.call([sys.argv[1], "-c", {BUILD!r}], env=hidden, cwd="/"))
"""


def environment(folder, tensorflow=None):
    venv.create(folder, symlinks=True)
    if tensorflow:
        put_tensorflow(next(folder.glob("lib/*/site-packages")), tensorflow)
    return str(folder / "bin/python")


def put_tensorflow(folder, version):
    """It has no metadata, so it stands for a distribution of any name."""
    (folder / "tensorflow").mkdir(parents=True)
    (folder / "tensorflow/__init__.py").write_text(TENSORFLOW.format(version))


@pytest.fixture
def install(no_switches, tmp_path):
    def run(installer, user, builder, path=""):
        (tmp_path / installer).write_text(INSTALLER)
        variables = os.environ | {"PYTHONPATH": path}
        return json.loads(
            subprocess.check_output([user, installer, builder], cwd=tmp_path, env=variables)
        )

    return run


@pytest.mark.parametrize("apart", [False, True], ids=["same_interpreter", "venv_isolation"])
@pytest.mark.parametrize("where", ["site-packages", "PYTHONPATH"])
def test_pips_own_tensorflow_is_built_against_and_left_alone(install, tmp_path, where, apart):
    user = environment(tmp_path / "user", "2.20.0" if where == "site-packages" else None)
    put_tensorflow(tmp_path / "elsewhere", "2.20.0")
    builder = environment(tmp_path / "builder", "2.22.0") if apart else user
    path = "elsewhere" if where == "PYTHONPATH" else ""
    assert install("pip", user, builder, path) == ["2.20.0", []]


def test_pip_brings_tensorflow_to_a_user_who_has_none(install, tmp_path):
    user, builder = environment(tmp_path / "user"), environment(tmp_path / "builder", "2.22.0")
    assert install("pip3", user, user) == [None, [SUPPORTED]]
    assert install("pip3", user, builder) == ["2.22.0", [SUPPORTED]]


def test_no_tensorflow_is_required_where_the_users_cannot_be_seen(install, tmp_path):
    user = environment(tmp_path / "user", "2.20.0")
    builder = environment(tmp_path / "builder", "2.22.0")
    assert install("another-installer", user, builder) == ["2.22.0", []]
