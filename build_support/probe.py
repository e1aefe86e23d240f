"""Prints facts about this interpreter's frameworks as JSON. Run as a script, in a child process."""

import importlib.util
import json
import sys


def entry_point(package: str) -> str | None:
    """Finds a package, whatever installed it, without the seconds that importing it takes."""
    spec = importlib.util.find_spec(package)
    return spec.origin if spec else None


def facts() -> dict[str, object]:
    import tensorflow as tf

    flags = [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")]
    return {"version": tf.__version__, "abi_flags": flags}


if __name__ == "__main__":
    print(json.dumps(facts() if sys.argv[1] == "facts" else entry_point(sys.argv[2])))
