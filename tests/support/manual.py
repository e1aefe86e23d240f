"""Reads and runs the code on a page of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def code_of(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run(page, folder):
    """Returns the names that the page defines."""
    namespace = {"__name__": "__main__"}
    for number, code in enumerate(code_of(page)):
        # AutoGraph reads a function's source from its file.
        (file := folder / f"block_{number}.py").write_text(code)
        exec(compile(code, file, "exec"), namespace)
    return namespace
