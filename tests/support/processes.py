"""Runs Python in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import tf_roiops


def start_python(*arguments):
    """Starts an interpreter that imports the same tf_roiops and test helpers as this one."""
    paths = [str(Path(__file__).parents[2]), str(Path(tf_roiops.__file__).parent.parent)]
    paths += filter(None, [os.environ.get("PYTHONPATH")])
    return subprocess.Popen(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths), "CUDA_VISIBLE_DEVICES": ""},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
