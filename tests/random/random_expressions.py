"""Chooses types, data and expressions."""

import math
from collections.abc import Callable, Sequence
from random import Random

from expressions import (
    Cast,
    Choice,
    Construction,
    Element,
    Expression,
    Literal,
    Member,
    Operation,
    Place,
    Quarters,
    Reduction,
    Variable,
)
from kernel import FLOATS, LONGEST_ARRAY, THREAD, WORDS
from values import (
    BOOL,
    COMPARISONS,
    FLOAT,
    INT,
    UINT,
    Array,
    Scalar,
    Struct,
    Type,
    Value,
    Vector,
    convert,
    lane_of,
    parts_of,
    with_lane,
)

INTEGER_OPERATIONS = ("+", "-", "*", "/", "%", "/", "%", "&", "|", "^", "<<", ">>", "min", "max")
BIT_FUNCTIONS = ("countbits", "firstbithigh", "firstbitlow", "reversebits")


def holds(whole: Type, part: Type) -> bool:
    if isinstance(whole, Vector) and isinstance(part, Vector):
        return whole.element == part.element and whole.count >= part.count
    return whole == part or any(holds(each, part) for each in dict.fromkeys(parts_of(whole)))


class ExpressionMaker:
    def __init__(self, random: Random, more_scalars: Sequence[Scalar]) -> None:
        self.random = random
        self.scalars = [INT, INT, UINT, UINT, FLOAT, BOOL, *more_scalars, *more_scalars]
        self.structs: list[Struct] = []
        self.readable: list[Variable] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def scalar(self, kinds: str = "biuf") -> Scalar:
        return self.random.choice([each for each in self.scalars if each.kind in kinds])

    def type(self, depth: int = 1) -> Type:
        roll = self.random.random()
        if roll < 0.2:
            return Vector(self.scalar("iuf"), self.random.randint(2, 4))
        if roll < 0.35 and depth > 0:
            return Array(self.type(depth - 1), self.random.randint(1, LONGEST_ARRAY))
        if roll < 0.45 and self.structs:
            return self.random.choice(self.structs[: 1 if depth == 0 else None])
        return self.scalar()

    def datum(self, type_: Type) -> Value:
        """Often one at which arithmetic goes wrong."""
        if not isinstance(type_, Scalar):
            return tuple(self.datum(part) for part in parts_of(type_))
        if type_ == BOOL:
            return self.chance(0.5)
        if type_.kind == "f":
            special = self.random.choice((math.nan, math.inf, -math.inf, 0.0))
            return special if self.chance(0.15) else self.random.randint(-256, 256) / 4
        edges = (0, 0, 1, -1, -1, type_.bits, type_.bits + 1, 1 << type_.bits - 1, type_.most)
        choices = (
            self.random.choice(edges),
            self.random.randint(-9, 9),
            self.random.getrandbits(64),
        )
        return convert(type_, self.random.choice(choices))

    def literal(self, type_: Type) -> Literal:
        lane = lane_of(type_)
        if lane.kind == "f":
            return Literal(type_, self.random.randint(1, 64) / self.random.choice((4, -4, 1)))
        return Literal(type_, self.datum(lane))

    def step_into(self, place: Place, wanted: Type | None, depth: int) -> Place:
        """A part of the place, which holds `wanted` if that is given."""
        whole, parts = place.type, parts_of(place.type)
        if isinstance(whole, Vector) and isinstance(wanted, Vector):
            return Member(
                wanted, place, tuple(self.random.sample(range(whole.count), wanted.count))
            )
        at = self.random.choice([i for i, t in enumerate(parts) if not wanted or holds(t, wanted)])
        if isinstance(whole, Struct) or self.chance(0.4):
            return Member(parts[at], place, at)
        index = self.expression(UINT, depth - 1) if depth > 0 else THREAD
        return Element(parts[at], place, index)

    def place(self, variables: Sequence[Variable], type_: Type, depth: int) -> Place | None:
        fitting = [each for each in variables if holds(each.type, type_)]
        if not fitting:
            return None
        # Later variables are likelier, so that results depend on what was just computed.
        place: Place = self.random.choices(fitting, range(1, len(fitting) + 1))[0]
        while place.type != type_:
            place = self.step_into(place, type_, depth)
        return place

    def leaf(self, type_: Type, depth: int) -> Expression:
        if self.chance(0.85) and (place := self.place(self.readable, type_, depth)):
            return place
        if not isinstance(type_, Scalar):
            return Construction(type_, tuple(self.leaf(part, 0) for part in parts_of(type_)))
        if type_ == FLOAT:
            return self.step_into(FLOATS, None, depth)
        word = self.step_into(WORDS, None, depth)
        return Quarters(type_, Cast(INT, word)) if type_.kind == "f" else Cast(type_, word)

    def expression(self, type_: Type, depth: int) -> Expression:
        if depth <= 0 or self.chance(0.15):
            return self.leaf(type_, depth)
        if self.chance(0.08):
            condition = self.expression(BOOL, depth - 1)
            return Choice(type_, condition, *(self.expression(type_, depth - 1) for _ in "ab"))
        if not isinstance(type_, Scalar) and (not isinstance(type_, Vector) or self.chance(0.2)):
            parts = (self.expression(part, depth - 2) for part in parts_of(type_))
            return Construction(type_, tuple(parts))
        if isinstance(type_, Vector) and type_.element != BOOL and self.chance(0.1):
            mask = self.comparison(with_lane(type_, BOOL), depth - 1)
            sides = (self.expression(type_, depth - 1) for _ in "ab")
            return Operation(type_, "select", (mask, *sides))
        makers: dict[str, Callable[[Type, int], Expression]] = {"b": self.truth, "f": self.real}
        return makers.get(lane_of(type_).kind, self.integer)(type_, depth - 1)

    def pair(self, type_: Type, depth: int) -> tuple[Expression, Expression]:
        """Only the second is ever a literal, so that little is computed while compiling."""
        second = self.literal(type_) if self.chance(0.35) else self.expression(type_, depth)
        return self.expression(type_, depth), second

    def integer(self, type_: Type, depth: int) -> Expression:
        lane, roll = lane_of(type_), self.random.random()
        if roll < 0.65:
            return Operation(type_, self.random.choice(INTEGER_OPERATIONS), self.pair(type_, depth))
        if roll < 0.77:
            more = ("abs",) if lane.kind == "i" else BIT_FUNCTIONS if lane == UINT else ()
            name = self.random.choice(("-", "~", *more))
            return Operation(type_, name, (self.expression(type_, depth),))
        source = with_lane(type_, self.scalar())
        if lane_of(source).kind != "f":
            return Cast(type_, self.expression(source, depth))
        shift = self.random.choice((0, 4, lane.bits - 7, lane.bits - 5, lane.bits - 1))
        return Cast(type_, self.exact(source, depth), shift)

    def truth(self, type_: Type, depth: int) -> Expression:
        roll = self.random.random()
        if roll < 0.6 or type_ != BOOL:
            return self.comparison(type_, depth)
        if roll < 0.78:
            sides = tuple(self.expression(BOOL, depth) for _ in "ab")
            return Operation(BOOL, self.random.choice(("&&", "||")), sides)
        if roll < 0.85:
            return Operation(BOOL, "!", (self.expression(BOOL, depth),))
        if roll < 0.92:
            lanes = self.comparison(Vector(BOOL, self.random.randint(2, 4)), depth)
            return Reduction(BOOL, self.random.choice(("any", "all")), lanes)
        name = self.random.choice(("isnan", "isinf"))
        return Operation(BOOL, name, (self.exact(self.scalar("f"), depth),))

    def comparison(self, type_: Type, depth: int) -> Expression:
        compared = with_lane(type_, self.scalar("iuf"))
        first, second = self.pair(compared, depth)
        if lane_of(compared).kind == "f":
            first = self.exact(compared, depth)
        return Operation(type_, self.random.choice(list(COMPARISONS)), (first, second))

    def real(self, type_: Type, depth: int) -> Expression:
        """One that a variable may hold."""
        roll = self.random.random()
        if roll < 0.4:
            return Quarters(type_, self.expression(with_lane(type_, INT), depth))
        if roll < 0.6:
            return Operation(type_, self.random.choice(("min", "max")), self.pair(type_, depth))
        operand = self.expression(type_, depth)
        if roll < 0.7:
            return Operation(type_, "%", (operand, self.literal(type_)))
        name = self.random.choice(("-", "abs", "floor", "ceil", "trunc"))
        return Operation(type_, name, (operand,))

    def exact(self, type_: Type, depth: int) -> Expression:
        """Arithmetic on floats whose result needs at most 20 bits."""
        value: Expression = Operation(type_, self.random.choice("+-*"), self.pair(type_, depth))
        if self.chance(0.4):
            value = Operation(type_, self.random.choice("+-"), (value, self.leaf(type_, 0)))
        if self.chance(0.2):
            value = Operation(type_, "/", (value, Literal(type_, self.random.choice((2.0, -4.0)))))
        return value
