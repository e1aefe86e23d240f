"""Describes this installation, and checks every op in each framework, on every device."""

import argparse
import importlib.metadata
import platform
import sys
from collections.abc import Callable

import numpy as np

import tf_roiops
from tf_roiops._core import instruction_sets, known_values
from tf_roiops._core.known_values import Case
from tf_roiops._core.library import BUILD_INFO, PACKAGE
from tf_roiops._core.stock import is_installed, uses_tensorflow


def _describe() -> dict[str, str]:
    available = ", ".join(instruction_sets.available())
    cards = ", ".join(f"sm_{number}" for number in BUILD_INFO["cuda_architectures"])
    return {
        "tf_roiops": f"{tf_roiops.__version__} ({PACKAGE})",
        "Keras": importlib.metadata.version("keras") if is_installed("keras") else "not installed",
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
    found = ["tensorflow"] * uses_tensorflow() + ["jax"] * is_installed("jax")
    adapters = [importlib.import_module(f"tf_roiops._{name}.self_check") for name in found]
    for facts in _describe(), *(adapter.facts() for adapter in adapters):
        print("".join(f"{label:17}{text}\n" for label, text in facts.items()), end="")
    failures = 0
    for adapter in adapters:
        failures += sum(_check(adapter.TITLE, *each) for each in adapter.checks().items())
        for advice in adapter.advice():
            print(f"\n{advice}")
    print(f"\nFailed checks: {failures}." if failures else "\nAll checks passed.")
    return 1 if failures else 0


if __name__ == "__main__":
    argparse.ArgumentParser(prog="python -m tf_roiops", description=__doc__).parse_args()
    sys.exit(main())
