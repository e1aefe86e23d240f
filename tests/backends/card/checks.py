"""What the host runs in test_cuda_on_host.py, again on a card."""

import functools

from tests.support import cases
from tests.support.standalone import calls, checks


def listed(card, quick):
    """Yields a title and a function for each check."""
    for op in cases.OPS:
        for name in cases.names(op)[: 3 if quick else None]:
            for dtype in calls.FLOAT_TYPES:
                check = functools.partial(_right_and_repeatable, card.run, cases.get(op, name))
                yield f"{op} {name} {dtype}", functools.partial(check, dtype)
    awkward = functools.partial(card.run, misaligned=True, chunk_bytes=20_000)
    for variant in cases.VARIANTS:
        case = cases.get(variant, "small2")
        for dtype in "float16", "float32":
            check = functools.partial(_right_and_repeatable, awkward, case, dtype)
            yield f"{variant} {dtype}, misaligned and in chunks", check
    for family in cases.of_each_family("cuda_checks"):
        yield from family.listed(card.run)


def _right_and_repeatable(run, case, dtype):
    checks.against_reference(run, case, dtype, cuda=True)
    grad = checks.noisy_grad(case)
    checks.assert_same_bits(*(checks.results_of(run, case, dtype, grad) for _ in range(2)))
