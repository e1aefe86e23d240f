"""What the host runs in test_cuda_on_host.py, again on a card."""

import functools

from tests.support import cases
from tests.support.standalone import calls, checks


def listed(card, quick):
    """Yields a title and a function for each check, with atomics and then under determinism."""
    for deterministic in False, True:
        run = functools.partial(card.run, deterministic=deterministic)
        for title, check in _of_one_mode(run, deterministic, quick):
            yield title + ", deterministic" * deterministic, check


def _of_one_mode(run, repeatable, quick):
    for op in cases.OPS:
        for name in cases.names(op)[: 3 if quick else None]:
            for dtype in calls.FLOAT_TYPES:
                check = functools.partial(_check, run, cases.get(op, name), dtype, repeatable)
                yield f"{op} {name} {dtype}", check
    awkward = functools.partial(run, misaligned=True, chunk_bytes=20_000)
    for variant in cases.VARIANTS:
        for dtype in "float16", "float32":
            check = functools.partial(
                _check, awkward, cases.get(variant, "small2"), dtype, repeatable
            )
            yield f"{variant} {dtype}, misaligned and in chunks", check
    for family in cases.of_each_family("cuda_checks"):
        yield from family.listed(run)


def _check(run, case, dtype, repeatable):
    checks.against_reference(run, case, dtype, cuda=True)
    if repeatable:
        grad = checks.noisy_grad(case)
        checks.assert_same_bits(*(checks.results_of(run, case, dtype, grad) for _ in range(2)))
