"""The types of random kernels, their values, and Plait's arithmetic on those.

A value is a Python number, or a tuple of values. This file is the model's whole knowledge of
docs/arithmetic.md, and shares nothing with the compiler.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Value: TypeAlias = Any


@dataclass(frozen=True)
class Scalar:
    name: str
    kind: str  # NumPy's letter: b, i, u or f.
    bits: int

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.kind == "i" else 0

    @property
    def most(self) -> int:
        return self.least + (1 << self.bits) - 1

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"


@dataclass(frozen=True)
class Vector:
    element: Scalar
    count: int

    @property
    def name(self) -> str:
        return f"vector<{self.element.name}, {self.count}>"


@dataclass(frozen=True)
class Array:
    element: "Type"
    count: int

    @property
    def name(self) -> str:
        return f"Array<{self.element.name}, {self.count}>"


@dataclass(frozen=True)
class Struct:
    name: str
    fields: tuple["Type", ...]  # They are named m0, m1 and so on.


Type: TypeAlias = Scalar | Vector | Array | Struct

BOOL, INT, UINT = Scalar("bool", "b", 8), Scalar("int", "i", 32), Scalar("uint", "u", 32)
FLOAT, DOUBLE = Scalar("float", "f", 32), Scalar("double", "f", 64)


def integers(bits: int) -> tuple[Scalar, Scalar]:
    return Scalar(f"int{bits}_t", "i", bits), Scalar(f"uint{bits}_t", "u", bits)


def lane_of(type_: Type) -> Scalar:
    assert isinstance(type_, Scalar | Vector)
    return type_.element if isinstance(type_, Vector) else type_


def with_lane(type_: Type, lane: Scalar) -> Scalar | Vector:
    return Vector(lane, type_.count) if isinstance(type_, Vector) else lane


def parts_of(type_: Type) -> tuple[Type, ...]:
    if isinstance(type_, Scalar):
        return ()
    return type_.fields if isinstance(type_, Struct) else (type_.element,) * type_.count


def c_dtype(type_: Type) -> np.dtype[Any]:
    """A record for anything but a scalar, so that NumPy packs a value as it stands."""
    if isinstance(type_, Scalar):
        return np.dtype(f"{type_.kind}{type_.bits // 8}")
    fields = [(f"m{index}", c_dtype(part)) for index, part in enumerate(parts_of(type_))]
    return np.dtype(fields, align=True)


def lanewise(function: Callable[..., Value], *values: Value) -> Value:
    return tuple(map(function, *values)) if isinstance(values[0], tuple) else function(*values)


def convert(to: Scalar, value: Value) -> Value:
    """Integers wrap. A float saturates, and NaN becomes 0."""
    if not to.is_integer:
        return value != 0 if to == BOOL else float(value)
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(max(to.least, min(to.most, value)))
    return (value - to.least) % (1 << to.bits) + to.least


def quotient(a: int, b: int) -> int:
    return a if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def remainder(a: Value, b: Value) -> Value:
    if isinstance(a, float):
        return math.fmod(a, b) if math.isfinite(a) else math.nan
    return 0 if b == 0 else a - quotient(a, b) * b


def rounding(function: Callable[[float], int]) -> Callable[[float], float]:
    return lambda a: float(function(a)) if math.isfinite(a) else a


def ignoring_nan(function: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    return lambda a, b: b if a != a else a if b != b else function(a, b)


COMPARISONS: dict[str, Callable[[Value, Value], Value]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}

# By the name and the number of operands. The results are yet to be wrapped.
OPERATIONS: dict[tuple[str, int], Callable[..., Value]] = {
    **{(name, 2): function for name, function in COMPARISONS.items()},
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): lambda a, b: a / b if isinstance(a, float) else quotient(a, b),
    ("%", 2): remainder,
    ("&", 2): operator.and_,
    ("|", 2): operator.or_,
    ("^", 2): operator.xor,
    ("<<", 2): operator.lshift,
    (">>", 2): operator.rshift,
    ("&&", 2): operator.and_,
    ("||", 2): operator.or_,
    ("min", 2): ignoring_nan(min),
    ("max", 2): ignoring_nan(max),
    ("select", 3): lambda condition, a, b: a if condition else b,
    ("-", 1): operator.neg,
    ("~", 1): operator.invert,
    ("!", 1): operator.not_,
    ("abs", 1): abs,
    ("floor", 1): rounding(math.floor),
    ("ceil", 1): rounding(math.ceil),
    ("trunc", 1): rounding(math.trunc),
    ("isnan", 1): math.isnan,
    ("isinf", 1): math.isinf,
    ("countbits", 1): int.bit_count,
    ("firstbithigh", 1): lambda a: a.bit_length() - 1,
    ("firstbitlow", 1): lambda a: (a & -a).bit_length() - 1,
    ("reversebits", 1): lambda a: int(f"{a:032b}"[::-1], 2),
}


def apply(name: str, result: Scalar, *operands: Value) -> Value:
    if name in ("<<", ">>"):
        operands = (operands[0], operands[1] % result.bits)
    return convert(result, OPERATIONS[name, len(operands)](*operands))
