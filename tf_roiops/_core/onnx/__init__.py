"""Export to ONNX. Only `handlers` imports a converter, and only once something else has."""

import importlib

import wrapt


def join_tf2onnx() -> None:
    """Gives tf2onnx the ops made so far, now or whenever it is imported."""
    wrapt.register_post_import_hook(
        lambda _: importlib.import_module(f"{__name__}.handlers"), "tf2onnx"
    )
