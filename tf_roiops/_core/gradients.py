"""An op's gradients of every order, derived from the roles of its inputs."""

import operator
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from tf_roiops._core.shapes import each
from tf_roiops._core.specs import GRAD, TANGENT, Call, Inputs, Role
from tf_roiops._core.stock import Array, Stock

# As `pull_back`, for the derivatives that no kernel has.
WithoutKernel: TypeAlias = Callable[[Call, Inputs], Inputs]


def pull_back(
    stock: Stock,
    call: Call,
    wanted: Collection[str],
    upstream: Array | Inputs,
    without_kernel: WithoutKernel,
) -> Inputs:
    """Takes the gradient of a call's result, and returns those of the `wanted` inputs by name.

    For a gradient op, `upstream` has each result's gradient by name. Inputs that are constant are
    left out of the answer, and GRAD or TANGENT is always in it.
    """
    roles = call.spec.roles(call.attributes)
    inputs = {name: call.inputs[name] for name in roles}
    names = [name for name in roles if name in wanted and roles[name] is not Role.CONSTANT]
    forward, first = Call(call.spec, inputs, call.attributes), call.spec.first_input
    if GRAD not in call.inputs and TANGENT not in call.inputs:
        if forward.holds_bytes:  # Those have no gradient. The others' read a float32 copy of them.
            inputs[first] = each(lambda x: stock.cast(x, "float32"), inputs[first])
            names = [name for name in names if name != first]
        return _first_order(stock, forward, names, upstream)

    # A maximum is linear once its winners are known, and they do not move with any input.
    def zeros() -> Inputs:
        return {name: each(stock.zeros_like, inputs[name]) for name in names}

    if TANGENT in call.inputs:
        found = zeros() | {TANGENT: _first_order(stock, forward, [first], upstream)[first]}
        if moving := [name for name in names if roles[name] is Role.POSITION]:
            # A winner is still read at a position. <u, tangent op of t> is <gradient op of u, t>.
            adjoint = _with(forward, {GRAD: upstream})._replace(gradients=[first])
            parts = without_kernel(adjoint, {first: call.inputs[TANGENT]})
            found |= {name: parts[name] for name in moving}
        return found
    kinds = {roles[name] for name in call.gradients}
    if kinds == {Role.SELECTED} and names in ([], [first]):
        return zeros() | {GRAD: stock.run(_with(forward, {TANGENT: upstream[first]}))}
    if kinds == {Role.LINEAR}:
        return _by_linearity(stock, forward, names, call.inputs[GRAD], upstream)
    return without_kernel(call, upstream)


def push_forward(stock: Stock, call: Call, changes: Inputs, without_kernel: WithoutKernel) -> Any:
    """Takes changes of some inputs, and returns that of the result, or of the gradients by name."""
    roles = call.spec.roles(call.attributes)
    total: Inputs = {}
    # The output counts as a gradient with no name.
    names = list(call.gradients) or [""]

    def results(other: Call) -> Inputs:
        return stock.run(other) if other.gradients else {"": stock.run(other)}

    for name, change in changes.items():
        others = [x for x in call.gradients if x != name]
        if name in (GRAD, TANGENT):
            parts = results(_with(call, {name: change}))
        elif roles[name] is Role.POSITION or (roles[name] is Role.SELECTED and others):
            return without_kernel(call, changes)
        elif TANGENT in call.inputs or (call.gradients and not others):
            continue  # An input that the op is linear in does not change its own gradient.
        else:
            changed = {TANGENT if roles[name] is Role.SELECTED else name: change}
            parts = results(_with(call, changed)._replace(gradients=others))
        total = _added(total, parts)
    if missing := [name for name in names if name not in total]:
        like = call.inputs if call.gradients else results(call)
        total |= {name: each(stock.zeros_like, like[name]) for name in missing}
    return total if call.gradients else total[""]


def _first_order(stock: Stock, forward: Call, names: list[str], grad: Array) -> Inputs:
    apart = [name for name in names if forward.spec.inputs[name].gradient_apart]
    together = [name for name in names if name not in apart]
    results: Inputs = {}
    for group in filter(None, [together, *([name] for name in apart)]):
        results |= stock.run(_with(forward, {GRAD: grad})._replace(gradients=group))
    return results


def _by_linearity(
    stock: Stock, forward: Call, names: list[str], grad: Array, upstream: Inputs
) -> Inputs:
    """Where the op is linear in x, <u, gradient of x> is <grad, op with u in place of x>."""
    total: Inputs = {}
    for name, replacement in upstream.items():
        swapped = _with(forward, {name: replacement})
        parts = _first_order(stock, swapped, [other for other in names if other != name], grad)
        total = _added(total, parts | {GRAD: stock.run(swapped)})
    return total


def _added(total: Inputs, parts: Inputs) -> Inputs:
    both = total.keys() & parts.keys()
    return total | parts | {name: each(operator.add, total[name], parts[name]) for name in both}


def _with(call: Call, changes: Inputs) -> Call:
    return call._replace(inputs=call.inputs | changes)
