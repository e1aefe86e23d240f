"""Keeps a sample of a costly test in CI, and leaves the rest to `make test-slow`."""

import collections
import random

import pytest


def slow_unless(values, is_quick):
    """Returns `values` as parameters. A tuple is spread over the test's arguments."""
    rows = (x if isinstance(x, tuple) else (x,) for x in values)
    return [pytest.param(*x, marks=[] if is_quick(*x) else [pytest.mark.slow]) for x in rows]


def thin_out(items):
    """Marks as slow the cases that a test with the mark `covers` can do without.

    `covers("op dtype", "layout")` keeps every op with every type, and every layout at least once.
    Without arguments, it keeps every value of every parameter at least once.
    """
    tests = collections.defaultdict(list)
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if "covers" in marks and hasattr(item, "callspec") and not marks & {"slow", "gpu"}:
            tests[item.parent, item.originalname].append(item)
    for cases in tests.values():
        groups = [x.split() for x in cases[0].get_closest_marker("covers").args]
        groups = groups or [[name] for name in cases[0].callspec.params]
        covered = [{_combination(x.callspec.params, names) for names in groups} for x in cases]
        needed = cover(covered, seed=cases[0].originalname)
        for index, item in enumerate(cases):
            if index not in needed:
                item.add_marker(pytest.mark.slow)


def _combination(parameters, names):
    return tuple((name, repr(parameters[name])) for name in names)


def cover(sets, seed):
    """Returns the indices of a few sets whose union is that of all. Each seed picks others."""
    order = list(range(len(sets)))
    random.Random(seed).shuffle(order)
    missing, chosen = set().union(*sets), set()
    while missing:
        best = max(order, key=lambda index: len(sets[index] & missing))
        chosen.add(best)
        missing -= sets[best]
    return chosen
