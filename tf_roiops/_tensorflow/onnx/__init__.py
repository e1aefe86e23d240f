"""Export to ONNX. Only `handlers` imports a converter by itself, once something else has."""

import importlib
import warnings
from types import ModuleType

import wrapt

from tf_roiops._tensorflow.onnx.conversion import INSTALL


def join_tf2onnx() -> None:
    """Gives tf2onnx the ops made so far, now or whenever it is imported."""
    wrapt.register_post_import_hook(_add_handlers, "tf2onnx")


def _add_handlers(_: ModuleType) -> None:
    try:
        importlib.import_module(f"{__name__}.handlers")
    except Exception as error:  # It would otherwise fail the user's own import.
        warnings.warn(
            f"This tf2onnx cannot convert the ops of tf_roiops ({error}). For that, run: {INSTALL}",
            stacklevel=1,
        )
