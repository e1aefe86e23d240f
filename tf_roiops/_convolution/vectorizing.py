"""Many convolutions as one: see _core/vectorizing.py."""

from typing import Any

from tf_roiops._core.vectorizing import Loop


def fold(loop: Loop) -> Any:
    def axis(name: str) -> int:
        """Iterations become groups of channels if their filters differ, and otherwise images."""
        if not loop.varies("filters"):
            return 0
        return 1 if loop.attributes["channels_first"] and name != "filters" else 3

    results = loop.run(
        {
            x: loop.shared(x) if x == "filters" and not axis(x) else loop.folded(x, axis(x))
            for x in loop.items
        }
    )
    if not loop.gradients:
        return loop.unfolded(results, axis("output"))
    return {name: loop.unfolded(result, axis(name)) for name, result in results.items()}
