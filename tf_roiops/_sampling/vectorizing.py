"""Many calls as one with more images: see _core/vectorizing.py."""

from typing import Any

from tf_roiops._core.vectorizing import CannotFold, Loop


def fold(loop: Loop) -> Any:
    if loop.varies("level_shapes"):
        raise CannotFold("level_shapes differs between iterations")
    inputs = {x: loop.shared(x) if x == "level_shapes" else loop.folded(x) for x in loop.items}
    return loop.unfolded(loop.run(inputs))
