"""Describes this installation, and checks every op on every device, with and without XLA."""

import argparse
import importlib
import platform
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tf_roiops
from tf_roiops._core import devices, instruction_sets, library
from tf_roiops._core.known_values import STOCK_OPS, Case


def _describe(names: list[str]) -> dict[str, str]:
    build = library.BUILD_INFO
    available = ", ".join(instruction_sets.available())
    cards = ", ".join(f"sm_{number}" for number in build["cuda_architectures"])
    return {
        "tf_roiops": f"{tf_roiops.__version__} ({tf_roiops.library_path()})",
        "TensorFlow": f"{tf.__version__} (built for {library.BUILT_FOR})",
        "Keras": keras.__version__,
        "NumPy": np.__version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Instruction set": f"{instruction_sets.active()} (available: {available})",
        "CUDA": f"{build['cuda']} (for {cards})" if build["cuda"] else "not built",
        "XLA": "available" if library.XLA_AVAILABLE else "not available",
        "Devices": ", ".join(names),
    }


def _cases() -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for path in sorted(Path(__file__).parent.glob("*/known_values.py")):
        if (family := path.parent.name) != "_core":
            cases |= importlib.import_module(f"tf_roiops.{family}.known_values").CASES
    return cases


def _find_fault(case: Case, device: str, xla: bool) -> str | None:
    try:
        with tf.device(device):
            used = case.verify(xla)
    except Exception as error:  # Whatever broke this op, the others are still worth a report.
        return str(error) or type(error).__name__
    # Where TensorFlow finds no kernel, it silently takes the CPU's.
    return None if used.endswith(device) else f"it ran on {used}"


def _check(device: str, xla: bool) -> int:
    """Returns the number of failures."""
    print(f"\nForward and backward on {device}{', under XLA' if xla else ''}")
    if fault := _find_fault(STOCK_OPS, device, xla):
        print(
            f"  TensorFlow's own ops fail here, so those of tf_roiops are not tried: {fault}\n"
            "  The cause lies in TensorFlow or its driver. A new card may need a later TensorFlow."
        )
        return 1
    failures = 0
    for name, case in _cases().items():
        fault = _find_fault(case, device, xla)
        failures += fault is not None
        print(f"  {name:30}{'ok' if fault is None else f'FAILED: {fault}'}", flush=True)
    return failures


def main() -> int:
    names = [device.name.removeprefix("/device:") for device in tf.config.list_logical_devices()]
    for label, text in _describe(names).items():
        print(f"{label:17}{text}")
    kinds = ("CPU", "GPU") if library.BUILD_INFO["cuda"] else ("CPU",)
    failures = 0
    for device in names:
        if device.startswith(kinds):
            failures += sum(_check(device, xla) for xla in sorted({False, library.XLA_AVAILABLE}))
        else:
            print(f"\n{device} is not checked: this build has no kernels for it, and uses the CPU.")
    if advice := devices.shortcoming() or devices.why_card_is_unseen():
        print(f"\n{advice}")
    print(f"\nFailed checks: {failures}." if failures else "\nAll checks passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    argparse.ArgumentParser(prog="python -m tf_roiops", description=__doc__).parse_args()
    sys.exit(main())
