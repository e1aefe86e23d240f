"""Many convolutions as one: see _core/vectorizing.py."""

from typing import Any

from tf_roiops._core.vectorizing import Loop


def fold(loop: Loop) -> Any:
    # Turns with filters of their own become groups of channels, and any others more images.
    axis = 3 if loop.varies("filters") else 0
    inputs = {
        name: loop.shared(name) if name == "filters" and not axis else loop.folded(name, axis)
        for name in loop.items
    }
    return loop.unfolded(loop.run(inputs), axis)
