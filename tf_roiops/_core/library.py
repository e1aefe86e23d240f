"""Loads the kernels' library, which is free of any framework, and the record of its build."""

import ctypes
import json
from pathlib import Path
from typing import Any

from tf_roiops._core.install_advice import how_to_build, not_built

# Links are not followed, because under Bazel the package is a tree of links to other folders.
PACKAGE = Path(__file__).absolute().parents[1]
_KERNELS = PACKAGE / "libtf_roiops_kernels.so"
# `build_info` in build_support/libraries.py writes it.
_RECORD = PACKAGE / "build_info.json"

if not (_KERNELS.exists() and _RECORD.exists()):
    raise not_built(PACKAGE)
BUILD_INFO: dict[str, Any] = json.loads(_RECORD.read_text())
try:
    c_functions = ctypes.CDLL(str(_KERNELS))
except OSError as error:
    raise ImportError(
        f"tf_roiops failed to load its kernels: {error}\nRebuild it with: {how_to_build(PACKAGE)}"
    ) from None
