"""Which of the CPU kernels' instruction sets can run here, and which one does."""

import contextlib
import ctypes
import itertools
from collections.abc import Iterator

from tf_roiops._core.library import c_functions

c_functions.tf_roiops_instruction_set_name.restype = ctypes.c_char_p


def available() -> list[str]:
    """Returns those that this processor can run, oldest first."""
    names = map(c_functions.tf_roiops_instruction_set_name, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def active() -> str:
    return available()[int(c_functions.tf_roiops_instruction_set())]


@contextlib.contextmanager
def force(name: str) -> Iterator[None]:
    """Makes every thread of the process use one of `available()`."""
    before = c_functions.tf_roiops_instruction_set()
    c_functions.tf_roiops_use_instruction_set(available().index(name))
    try:
        yield
    finally:
        c_functions.tf_roiops_use_instruction_set(before)
