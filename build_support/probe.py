"""Prints facts about this interpreter's TensorFlow as JSON. Run as a script, in a child process."""

import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path

DISTRIBUTIONS = ("tensorflow", "tensorflow-cpu", "tf-nightly", "tf-nightly-cpu")


def location() -> dict[str, str] | None:
    """Finds TensorFlow without importing it, which takes seconds."""
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        return None
    folder = Path(spec.origin).parent
    for name in DISTRIBUTIONS:
        for found in importlib.metadata.distributions(name=name, path=[str(folder.parent)]):
            return {"distribution": name, "version": found.version, "folder": str(folder)}
    return None


def compile_flags() -> list[str]:
    import tensorflow as tf

    return list(tf.sysconfig.get_compile_flags())


if __name__ == "__main__":
    print(json.dumps({"location": location, "compile_flags": compile_flags}[sys.argv[1]]()))
