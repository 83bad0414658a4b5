"""Makes the kernel of a seed."""

import math
from dataclasses import dataclass, replace
from random import Random

from expressions import Expression, Literal, Place, Variable, as_word
from kernel import BIAS, RECORDS, THREAD, WORDS, Exchange, Kernel, Phase
from random_expressions import ExpressionMaker
from statements import (
    ATOMICS,
    Assignment,
    Atomic,
    Block,
    Call,
    Case,
    Declaration,
    Function,
    If,
    Jump,
    Loop,
    Observation,
    Return,
    Statement,
    Switch,
)
from values import BOOL, DOUBLE, FLOAT, INT, UINT, Array, Scalar, Struct, Type, Vector, integers

# By seed, the scalars that a kernel uses besides those that every device has.
MORE_SCALARS: tuple[tuple[Scalar, ...], ...] = (
    (),
    integers(64),
    (),
    integers(16),
    (DOUBLE,),
    (),
    integers(8),
)
DEPTH = 3  # Of expressions, and of statements.
MOST_WORK = 600  # That one call may add to a thread, in statements.


@dataclass(frozen=True)
class Context:
    result: Type | None = None  # Of the function; None in the entry point.
    may_return: bool = True
    loops: tuple[str, ...] = ()
    may_break: bool = False
    depth: int = 0
    turns: int = 1  # How often a statement here runs, at most.


class KernelMaker(ExpressionMaker):
    def __init__(self, seed: int) -> None:
        super().__init__(Random(seed), MORE_SCALARS[seed % len(MORE_SCALARS)])
        self.has_barriers = self.chance(0.5)
        self.locals: list[Variable] = []
        self.globals: list[Variable] = []  # Those that can be written.
        self.functions: list[Function] = []
        self.work: dict[str, int] = {}  # By function.
        self.work_so_far = self.names = 0

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def declare(self, type_: Type) -> Variable:
        variable = Variable(type_, self.name("v"))
        self.locals.append(variable)
        self.readable.append(variable)
        return variable

    def observe(self, place: Place) -> Observation:
        while not isinstance(place.type, Scalar):
            place = self.step_into(place, None, 0)
        return Observation(as_word(place))

    def block(self, context: Context, length: int, *, scoped: bool = True) -> Block:
        readable, locals_ = len(self.readable), len(self.locals)
        statements = [self.statement(context) for _ in range(length)]
        statements += [self.observe(each) for each in self.locals[locals_:]]
        if scoped:
            del self.readable[readable:], self.locals[locals_:]
        return tuple(statements)

    def inner_block(self, context: Context) -> Block:
        return self.block(replace(context, depth=context.depth + 1), self.random.randint(1, 3))

    def statement(self, context: Context) -> Statement:
        self.work_so_far += context.turns
        nested = 3 - context.depth if context.depth < DEPTH else 0
        choices = {
            self.declaration: 3,
            self.assignment: 5,
            self.observation: 2,
            self.atomic: 1,
            self.call: 2,
            self.early_exit: 3 if context.may_break else 0.5,
            self.branch: nested,
            self.loop: nested,
            self.switch: nested / 2,
        }
        return self.random.choices(list(choices), list(choices.values()))[0](context)

    def declaration(self, context: Context) -> Statement:
        value = self.expression(self.type(), DEPTH)
        return Declaration(self.declare(value.type).name, value)

    def assignment(self, context: Context) -> Statement:
        target: Place = self.random.choice(self.globals + self.locals * 2)
        while not isinstance(target.type, Scalar) and self.chance(0.75):
            lanes = target.type if isinstance(target.type, Vector) and self.chance(0.4) else None
            target = self.step_into(target, lanes and Vector(lanes.element, 2), 1)
            if lanes:
                break
        lane = target.type.element if isinstance(target.type, Vector) else target.type
        combines = isinstance(lane, Scalar) and lane.is_integer and self.chance(0.5)
        operator = self.random.choice("+-*^|") if combines else ""
        return Assignment(target, operator, self.expression(target.type, DEPTH))

    def observation(self, context: Context) -> Statement:
        return Observation(as_word(self.expression(self.scalar("iub"), DEPTH)))

    def atomic(self, context: Context) -> Statement:
        memory = "totals" if self.has_barriers and self.chance(0.5) else "counters"
        return Atomic(memory, self.random.randrange(len(ATOMICS)), self.expression(UINT, 1))

    def call(self, context: Context) -> Statement:
        affordable = [f for f in self.functions if self.work[f.name] * context.turns <= MOST_WORK]
        if not affordable:
            return self.assignment(context)
        function, free, inouts = self.random.choice(affordable), list(self.locals), []
        for parameter in function.inouts:
            self.random.shuffle(free)
            for variable in free:
                if place := self.place([variable], parameter.type, 1):
                    inouts.append(place)
                    free.remove(variable)
                    break
            else:
                value = self.expression(parameter.type, 1)
                return Declaration(self.declare(value.type).name, value)
        self.work_so_far += self.work[function.name] * context.turns
        inputs = tuple(self.expression(each.type, 1) for each in function.inputs)
        return Call(self.declare(function.result.type).name, function.name, inputs, tuple(inouts))

    def jump(self, context: Context) -> Statement:
        ways: list[Statement] = [Jump("break"), Jump("break")] if context.may_break else []
        if context.loops:
            ways += [Jump("continue")] * 3
            ways.append(Jump("break", f"{self.random.choice(context.loops)}_loop"))
        if context.may_return:
            ways.append(Return(self.expression(context.result, 1) if context.result else None))
        return self.random.choice(ways) if ways else self.observation(context)

    def early_exit(self, context: Context) -> Statement:
        before = self.block(
            replace(context, depth=DEPTH, may_break=False), self.random.randint(0, 1)
        )
        return If(self.expression(BOOL, 2), (*before, self.jump(context)), ())

    def branch(self, context: Context) -> Statement:
        otherwise = self.inner_block(context) if self.chance(0.5) else ()
        return If(self.expression(BOOL, DEPTH), self.inner_block(context), otherwise)

    def loop(self, context: Context) -> Statement:
        form = self.random.choice(("for", "for", "for", "while", "do", "forever", "once"))
        turns: Expression = Literal(UINT, self.random.randint(1, 4))
        if self.chance(0.6):
            turns = self.expression(UINT, 1)
        counter = Variable(UINT, self.name("i"))
        inside = replace(context, loops=(*context.loops, counter.name), may_break=True)
        self.readable.append(counter)
        body = self.inner_block(replace(inside, turns=context.turns * 4))
        self.readable.pop()
        return Loop(form, counter.name, turns, body)

    def switch(self, context: Context) -> Statement:
        selector = self.expression(self.random.choice((INT, UINT)), 1)
        labels: list[int | None] = [None, *range(-3 if selector.type == INT else 0, 6)]
        self.random.shuffle(labels)
        inside, cases = replace(context, may_break=True), []
        for _ in range(self.random.randint(1, 3)):
            own = tuple(labels.pop() for _ in range(self.random.randint(1, 2)))
            body = self.inner_block(inside) if self.chance(0.85) else ()
            ending = [(), (), (Jump("break"),), (Jump("break"),), (self.jump(inside),)]
            cases.append(Case(own, body + self.random.choice(ending)))
        return Switch(selector, tuple(cases))

    def function(self) -> None:
        outside, self.work_so_far = len(self.readable), 0
        inputs = tuple(self.declare(self.type()) for _ in range(self.random.randint(0, 2)))
        inouts = tuple(self.declare(self.type(0)) for _ in range(self.random.randint(0, 2)))
        result = self.type()
        body = self.block(Context(result), self.random.randint(2, 4), scoped=False)
        made = Function(self.name("f"), inputs, inouts, body, self.expression(result, 2))
        self.functions.append(made)
        self.work[made.name] = self.work_so_far
        del self.readable[outside:], self.locals[:]

    def phase(self) -> Phase:
        block = self.block(Context(may_return=False, turns=3), 2)
        exchange = Exchange(self.expression(UINT, 2), self.expression(UINT, 1))
        return Phase(block, exchange, self.random.randint(1, 3))

    def kernel(self) -> Kernel:
        for index in range(2):
            fields = tuple(self.type(index) for _ in range(self.random.randint(2, 3 + index)))
            self.structs.append(Struct(f"S{index}", fields))
        record = self.structs[-1]
        group_size = self.random.choice((4, 16, 32, 48))
        threads = 2 * group_size - (0 if self.has_barriers else self.random.randrange(group_size))
        inputs = [
            WORDS,
            BIAS,
            Variable(record, "block"),
            Variable(Array(record, RECORDS), "records"),
        ]
        data = {each.name: self.datum(each.type) for each in inputs}
        data["floats"] = (math.nan, math.inf, -math.inf, *self.datum(Array(FLOAT, 5)))
        data |= {"given": self.datum(record), "owned": self.datum(Array(record, threads))}
        self.globals = [Variable(record, "own"), Variable(record, "state")]
        self.readable = [*inputs, *self.globals, THREAD]
        for _ in range(self.random.randint(1, 3)):
            self.function()
        self.readable.append(Variable(record, "given"))
        start = tuple(self.declaration(Context()) for _ in range(3))
        start += self.block(Context(may_return=False), 4, scoped=False)
        phases = tuple(self.phase() for _ in range(self.random.randint(1, 2) * self.has_barriers))
        end = self.block(Context(), 4)
        end += tuple(self.observe(each) for each in [*self.locals, *self.globals[1:] * 3])
        functions = tuple(self.functions)
        return Kernel(tuple(self.structs), data, group_size, threads, functions, start, phases, end)


def generate(seed: int) -> Kernel:
    return KernelMaker(seed).kernel()
