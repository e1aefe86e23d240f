"""Writes docs/api.md from the package's signatures and docstrings."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tf_roiops

PAGE = Path(__file__).with_name("api.md")

_INTRODUCTION = """\
# API reference

Made from the docstrings by `python docs/api_reference.py`. What is not listed here is private.
[Conventions](conventions.md) has the arithmetic, the box layouts and the limits.

A box layer takes its function's options in the constructor, and `box_indices`, `boxes_per_image`,
`levels` and `image_size` in the call. Strings are case-insensitive.
"""


def _signature(name: str, target: Any) -> str:
    function = target.__init__ if inspect.isclass(target) else target
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return textwrap.fill(f"{name}{inspect.Signature(bare)}", 96, subsequent_indent="    ")


def _markdown(paragraph: str) -> str:
    heading, _, body = paragraph.partition("\n")
    if heading.startswith(">>>"):
        return f"```pycon\n{paragraph}\n```"
    if heading == "Args:":
        return re.sub(r"^    (\w+):", r"- `\1`:", body, flags=re.MULTILINE).replace(" " * 8, "  ")
    if heading in ("Returns:", "Raises:"):
        return f"{heading} {textwrap.dedent(body)}"
    return paragraph


def _blocks() -> Iterator[str]:
    yield _INTRODUCTION.rstrip()
    for module in (tf_roiops, tf_roiops.layers, tf_roiops.porting):
        yield f"## {module.__name__}"
        for name in module.__all__:
            if not inspect.ismodule(target := getattr(module, name)):
                yield f"### {name}\n\n```text\n{_signature(name, target)}\n```"
                yield from map(_markdown, inspect.cleandoc(target.__doc__).split("\n\n"))


def render() -> str:
    return "\n\n".join(_blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
