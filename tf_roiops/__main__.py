"""Describes this installation, and checks every op on every device, with and without XLA."""

import argparse
import importlib
import platform
import sys
from collections.abc import Callable

import keras
import numpy as np

import tf_roiops
from tf_roiops._core import instruction_sets, known_values
from tf_roiops._core.known_values import Case
from tf_roiops._core.library import BUILD_INFO, PACKAGE
from tf_roiops._tensorflow import self_check


def _describe() -> dict[str, str]:
    available = ", ".join(instruction_sets.available())
    cards = ", ".join(f"sm_{number}" for number in BUILD_INFO["cuda_architectures"])
    return {
        "tf_roiops": f"{tf_roiops.__version__} ({PACKAGE})",
        "Keras": keras.__version__,
        "NumPy": np.__version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Instruction set": f"{instruction_sets.active()} (available: {available})",
        "CUDA": f"{BUILD_INFO['cuda']} (for {cards})" if BUILD_INFO["cuda"] else "not built",
    }


def _cases() -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for path in sorted(PACKAGE.glob("*/known_values.py")):
        if (family := path.parent.name) != "_core":
            cases |= importlib.import_module(f"tf_roiops.{family}.known_values").CASES
    return cases


def _find_fault(verify: Callable[[Case], None], case: Case) -> str | None:
    try:
        verify(case)
    except Exception as error:  # Whatever broke this op, the others are still worth a report.
        return str(error) or type(error).__name__
    return None


def _check(framework: str, place: str, verify: Callable[[Case], None]) -> int:
    """Returns the number of failures."""
    print(f"\n{framework}, forward and backward on {place}")
    if fault := _find_fault(verify, known_values.STOCK_OPS):
        print(
            f"  {framework}'s own ops fail here, so those of tf_roiops are not tried: {fault}\n"
            f"  The cause lies in {framework} or its driver. A new card may need a later version."
        )
        return 1
    failures = 0
    for name, case in _cases().items():
        fault = _find_fault(verify, case)
        failures += fault is not None
        print(f"  {name:30}{'ok' if fault is None else f'FAILED: {fault}'}", flush=True)
    return failures


def main() -> int:
    for label, text in (_describe() | self_check.facts()).items():
        print(f"{label:17}{text}")
    failures = sum(_check(self_check.TITLE, *each) for each in self_check.checks().items())
    for advice in self_check.advice():
        print(f"\n{advice}")
    print(f"\nFailed checks: {failures}." if failures else "\nAll checks passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    argparse.ArgumentParser(prog="python -m tf_roiops", description=__doc__).parse_args()
    sys.exit(main())
