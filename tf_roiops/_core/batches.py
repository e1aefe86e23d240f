"""Which inputs of a call have the batch as their first axis, so that devices can share the work."""

from collections.abc import Callable, Collection
from typing import TypeAlias

from tf_roiops._core.specs import Inputs

# Takes the described inputs. The result has the batch too, unless no input does.
Batched: TypeAlias = Callable[[Inputs], Collection[str]]


def all_but(*common: str, if_rank: tuple[str, int] | None = None) -> Batched:
    """With `if_rank`, a call has a batch only if that input has at least that rank."""

    def batched(inputs: Inputs) -> Collection[str]:
        if if_rank and len(inputs[if_rank[0]].shape) < if_rank[1]:
            return ()
        return inputs.keys() - set(common)

    return batched


ALL = all_but()
