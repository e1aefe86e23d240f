"""Which of the CPU kernels' instruction sets can run here, and which one does."""

import contextlib
import ctypes
import itertools
from collections.abc import Iterator

from tf_roiops._library import native

native.tf_roiops_instruction_set_name.restype = ctypes.c_char_p


def instruction_sets() -> list[str]:
    """Returns those that this processor can run, oldest first."""
    names = map(native.tf_roiops_instruction_set_name, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def instruction_set() -> str:
    return instruction_sets()[int(native.tf_roiops_instruction_set())]


@contextlib.contextmanager
def force_instruction_set(name: str) -> Iterator[None]:
    """Makes every thread of the process use one of `instruction_sets()`."""
    before = native.tf_roiops_instruction_set()
    native.tf_roiops_use_instruction_set(instruction_sets().index(name))
    try:
        yield
    finally:
        native.tf_roiops_use_instruction_set(before)
