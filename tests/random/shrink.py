"""Makes a failing kernel smaller for as long as it fails in the same way."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any

from expressions import Expression, Literal, Operation, Variable
from kernel import Kernel, Phase
from statements import Atomic, Call, Case, Declaration, Function, If, Loop, Statement
from values import Array, Scalar, Struct, Vector, convert, lane_of

# The fields that must remain places.
PLACES = ("target", "of", "inouts")


def children(node: Any) -> dict[str, Any]:  # noqa: ANN401
    if not is_dataclass(node) or isinstance(node, Scalar | Vector | Array | Struct):
        return {}
    return {each.name: getattr(node, each.name) for each in fields(node) if each.name != "data"}


def descendants(node: object) -> Iterator[object]:
    yield node
    for child in node if isinstance(node, tuple) else children(node).values():
        yield from descendants(child)


def is_complete(kernel: Kernel) -> bool:
    """Whether all that it names is still declared."""
    declared, used = {*kernel.data, "thread", "own", "state"}, set()
    for node in descendants(kernel):
        if isinstance(node, Declaration | Call | Function):
            declared.add(node.name)
        if isinstance(node, Function):
            declared |= {each.name for each in node.inputs + node.inouts}
        if isinstance(node, Loop):
            declared.add(node.counter)
        if isinstance(node, Variable | Call):
            used.add(node.name if isinstance(node, Variable) else node.function)
        if isinstance(node, Atomic) and node.memory == "totals" and not kernel.phases:
            return False
    return used <= declared


def simpler_expressions(node: Expression) -> Iterator[Expression]:
    if isinstance(node, Literal):
        return
    if isinstance(node.type, Scalar | Vector):
        yield Literal(node.type, convert(lane_of(node.type), 1))
        # A float that lies deeper may need more bits than one in this place is allowed.
        if lane_of(node.type).kind == "f":
            yield from (
                (e for e in node.operands if e.type == node.type)
                if isinstance(node, Operation)
                else ()
            )
            return
    for part in descendants(node):
        if isinstance(part, Expression) and part is not node and part.type == node.type:
            yield part


def shorter(items: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if not items or not isinstance(items[0], Statement | Case | Function | Phase):
        return
    for at, item in reversed(list(enumerate(items))):
        inner = (item.then, item.otherwise) if isinstance(item, If) else ()
        for block in ((), *filter(None, inner)):
            yield items[:at] + block + items[at + 1 :]


def smaller(node: Any, expressions: bool, is_place: bool = False) -> Iterator[Any]:  # noqa: ANN401
    """Each way to remove one statement from `node`, or to simplify one expression."""
    if isinstance(node, tuple):
        if not expressions:
            yield from shorter(node)
        for at, item in enumerate(node):
            for each in smaller(item, expressions, is_place):
                yield (*node[:at], each, *node[at + 1 :])
        return
    if expressions and isinstance(node, Expression) and not is_place:
        yield from simpler_expressions(node)
    for name, child in children(node).items():
        stays = name in PLACES or (name == "inputs" and isinstance(node, Function))
        for each in smaller(child, expressions, stays):
            yield replace(node, **{name: each})


def shrink(kernel: Kernel, still_fails: Callable[[Kernel], bool]) -> Kernel:
    """A round goes on from where it succeeded, so that it tries most changes only once."""
    while True:
        before = kernel
        for expressions in (False, True):
            position = 0
            while True:
                candidates = enumerate(smaller(kernel, expressions))
                untried = ((at, each) for at, each in candidates if at >= position)
                found = next((c for c in untried if is_complete(c[1]) and still_fails(c[1])), None)
                if found is None:
                    break
                position, kernel = found
        if kernel is before:
            return kernel
