"""Expressions, which have no effects. Each prints itself as Slang and evaluates itself.

Whatever keeps a kernel well defined, such as bringing an index into range, is part of the node
that needs it. So a kernel stays well defined when an operand is replaced by another of its type.

Floats are never rounded. A variable holds a multiple of 1/4 up to 64, an infinity or a NaN, and
the little arithmetic on those is exact whether or not it is contracted.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from values import (
    BOOL,
    INT,
    UINT,
    Array,
    Scalar,
    Struct,
    Type,
    Value,
    Vector,
    apply,
    convert,
    lane_of,
    lanewise,
    parts_of,
)

Variables: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Expression(ABC):
    type: Type

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def evaluate(self, variables: Variables) -> Value: ...


def hidden(operand: Expression) -> str:
    """The same value, in a form that the compiler cannot compute or compare with another."""
    lane = lane_of(operand.type)
    if lane.kind == "f":
        return f"({operand} * {lane.name}(one))"
    return f"({operand} ^ {lane.name}(zero))"


@dataclass(frozen=True)
class Literal(Expression):
    value: Value

    def __str__(self) -> str:
        lane = lane_of(self.type)
        if lane == BOOL:
            return f"{self.type.name}({str(self.value).lower()})"
        if lane.kind == "f":
            return f"{self.type.name}({self.value!r})"
        suffix = "ull" if lane.bits == 64 else "u"
        return f"{self.type.name}({lane.name}({self.value % (1 << lane.bits):#x}{suffix}))"

    def evaluate(self, variables: Variables) -> Value:
        return (self.value,) * self.type.count if isinstance(self.type, Vector) else self.value


@dataclass(frozen=True)
class Place(Expression):
    """What can be assigned to, if its variable can."""

    @abstractmethod
    def locate(self, variables: Variables) -> tuple[str, tuple[Value, ...]]:
        """Its variable, and the way from there: each step is an index, or a tuple of lanes."""

    def evaluate(self, variables: Variables) -> Value:
        name, steps = self.locate(variables)
        value = variables[name]
        for step in steps:
            value = tuple(value[at] for at in step) if isinstance(step, tuple) else value[step]
        return value


def replaced(whole: Value, steps: tuple[Value, ...], part: Value) -> Value:
    if not steps:
        return part
    if isinstance(steps[0], tuple):
        changes = dict(zip(steps[0], part, strict=True))
    else:
        changes = {steps[0]: replaced(whole[steps[0]], steps[1:], part)}
    return tuple(changes.get(index, old) for index, old in enumerate(whole))


def store(variables: Variables, location: tuple[str, tuple[Value, ...]], value: Value) -> None:
    name, steps = location
    variables[name] = replaced(variables.get(name), steps, value)


@dataclass(frozen=True)
class Variable(Place):
    name: str

    def __str__(self) -> str:
        return self.name

    def locate(self, variables: Variables) -> tuple[str, tuple[Value, ...]]:
        return self.name, ()


@dataclass(frozen=True)
class Member(Place):
    """A field, an element or a lane, or with a tuple a swizzle."""

    of: Place
    step: int | tuple[int, ...]

    def __str__(self) -> str:
        if isinstance(self.of.type, Struct):
            return f"{self.of}.m{self.step}"
        if isinstance(self.of.type, Array):
            return f"{self.of}[{self.step}]"
        lanes = self.step if isinstance(self.step, tuple) else (self.step,)
        return f"{self.of}." + "".join("xyzw"[lane] for lane in lanes)

    def locate(self, variables: Variables) -> tuple[str, tuple[Value, ...]]:
        name, steps = self.of.locate(variables)
        return name, (*steps, self.step)


@dataclass(frozen=True)
class Element(Place):
    of: Place
    index: Expression

    def __str__(self) -> str:
        return f"{self.of}[{self.index} % {len(parts_of(self.of.type))}u]"

    def locate(self, variables: Variables) -> tuple[str, tuple[Value, ...]]:
        name, steps = self.of.locate(variables)
        return name, (*steps, self.index.evaluate(variables) % len(parts_of(self.of.type)))


@dataclass(frozen=True)
class Operation(Expression):
    name: str
    operands: tuple[Expression, ...]

    def __str__(self) -> str:
        if self.name.isalpha():
            return f"{self.name}({', '.join(map(str, self.operands))})"
        if len(self.operands) == 1:
            return f"({self.name}{self.operands[0]})"
        left, right = self.operands
        return f"({left} {self.name} {hidden(right) if self._hides(right) else right})"

    def _hides(self, right: Expression) -> bool:
        """Slang refuses to divide by a constant 0, and folds x / x, x - x and x * 0."""
        lane, value = lane_of(right.type), right.value if isinstance(right, Literal) else None
        if self.name in ("<<", ">>"):
            return value is None or not 0 <= value < lane.bits
        return not value and self.name in (("-", "*") if lane.kind == "f" else ("/", "%"))

    def evaluate(self, variables: Variables) -> Value:
        values = (operand.evaluate(variables) for operand in self.operands)
        return lanewise(partial(apply, self.name, lane_of(self.type)), *values)


@dataclass(frozen=True)
class Choice(Expression):
    condition: Expression
    first: Expression
    second: Expression

    def __str__(self) -> str:
        # Slang does not convert a ConstantBuffer to its struct here.
        first, second = (
            f"array1<{self.type.name}>(block)[0]" if str(each) == "block" else each
            for each in (self.first, self.second)
        )
        return f"({self.condition} ? {first} : {second})"

    def evaluate(self, variables: Variables) -> Value:
        chosen = self.first if self.condition.evaluate(variables) else self.second
        return chosen.evaluate(variables)


@dataclass(frozen=True)
class Cast(Expression):
    """To an integer or a bool. A float is first multiplied by 2^shift, which may saturate it."""

    operand: Expression
    shift: int = 0

    def __str__(self) -> str:
        if lane_of(self.operand.type).kind != "f":
            return f"{self.type.name}({self.operand})"
        return f"{self.type.name}({hidden(self.operand)} * {2.0**self.shift!r})"

    def evaluate(self, variables: Variables) -> Value:
        lane, value = lane_of(self.type), self.operand.evaluate(variables)
        return lanewise(lambda each: convert(lane, each * 2**self.shift), value)


@dataclass(frozen=True)
class Quarters(Expression):
    """A small float that is made of an int."""

    operand: Expression

    def __str__(self) -> str:
        return f"({self.type.name}({hidden(self.operand)} % 256) * 0.25)"

    def evaluate(self, variables: Variables) -> Value:
        lane, value = lane_of(self.operand.type), self.operand.evaluate(variables)
        return lanewise(lambda each: apply("%", lane, each, 256) / 4, value)


@dataclass(frozen=True)
class Construction(Expression):
    parts: tuple[Expression, ...]

    def __str__(self) -> str:
        parts = ", ".join(map(str, self.parts))
        if isinstance(self.type, Array):
            return f"array{self.type.count}<{self.type.element.name} >({parts})"
        return f"{self.type.name}({parts})"

    def evaluate(self, variables: Variables) -> Value:
        return tuple(part.evaluate(variables) for part in self.parts)


@dataclass(frozen=True)
class Reduction(Expression):
    name: str  # "any" or "all"
    operand: Expression

    def __str__(self) -> str:
        return f"{self.name}({self.operand})"

    def evaluate(self, variables: Variables) -> Value:
        return (any if self.name == "any" else all)(self.operand.evaluate(variables))


def as_word(value: Expression) -> Expression:
    """A uint that changes with every bit of a scalar, but for the sign of a zero or a NaN."""
    lane = value.type
    assert isinstance(lane, Scalar)
    if lane.kind == "f":
        number = Cast(UINT, Cast(INT, value, 8))
        return Choice(UINT, Operation(BOOL, "isnan", (value,)), Literal(UINT, 77), number)
    if lane.bits == 64:
        high = Cast(UINT, Operation(lane, ">>", (value, Literal(lane, 32))))
        thrice = Operation(UINT, "*", (high, Literal(UINT, 3)))
        return Operation(UINT, "+", (Cast(UINT, value), thrice))
    return value if lane == UINT else Cast(UINT, value)
