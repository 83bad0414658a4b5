"""The model, the generator and the shrinker themselves. No device is involved."""

import math

import pytest
from generate import generate
from kernel import Kernel
from shrink import descendants, is_complete, shrink
from statements import Atomic, Statement
from values import INT, UINT, apply, convert, integers


@pytest.mark.parametrize(
    ("name", "a", "b", "result"),
    [
        ("+", 2**31 - 1, 1, -(2**31)),
        ("/", -7, 2, -3),
        ("%", -7, 5, -2),
        ("%", 7, -5, 2),
        ("/", 9, 0, 9),
        ("%", 9, 0, 0),
        ("/", -(2**31), -1, -(2**31)),
        ("<<", 1, 33, 2),
        (">>", -8, -31, -4),
    ],
)
def test_integers_follow_the_manual(name: str, a: int, b: int, result: int) -> None:
    assert apply(name, INT, a, b) == result


def test_floats_saturate_as_they_become_integers() -> None:
    floats = (math.nan, -1.5, 300.0, -math.inf)
    assert [convert(integers(8)[0], each) for each in floats] == [0, -1, 127, -128]
    assert [convert(UINT, each) for each in floats] == [0, 0, 300, 0]


def test_a_few_seeds_use_every_construct() -> None:
    kernels = [generate(seed) for seed in range(14)]
    assert str(kernels[3]) == str(generate(3))
    assert all(map(is_complete, kernels))
    used = {type(node) for kernel in kernels for node in descendants(kernel)}
    assert used >= set(Statement.__subclasses__())


def test_shrinking_keeps_only_what_matters() -> None:
    def counts(kernel: Kernel) -> bool:
        return any(isinstance(n, Atomic) and n.memory == "counters" for n in descendants(kernel))

    large = next(kernel for kernel in map(generate, range(14)) if counts(kernel))
    small = shrink(large, counts)
    assert counts(small)
    assert sum(isinstance(node, Statement) for node in descendants(small)) <= 3
