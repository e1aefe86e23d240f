"""Many convolutions as one: see _core/vectorizing.py."""

from typing import Any

from tf_roiops._core.vectorizing import Loop


def as_images_or_groups(loop: Loop) -> Any:
    def axis(name: str) -> int:
        """Iterations become groups of channels if their filters differ, and otherwise images."""
        if not loop.varies("filters"):
            return 0
        return 1 if loop.call.attributes["channels_first"] and name != "filters" else 3

    results = loop.run(
        {
            x: loop.shared(x) if x == "filters" and not axis(x) else loop.joined(x, axis(x))
            for x in loop.names
        }
    )
    if not loop.call.gradients:
        return loop.parted(results, axis("output"))
    return {name: loop.parted(result, axis(name)) for name, result in results.items()}
