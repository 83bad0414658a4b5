"""Statements. Each prints itself as Slang, and runs itself for one thread.

A loop's counter cannot be assigned to, and its bound is part of its node, so every loop ends.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from textwrap import indent

from expressions import Expression, Literal, Place, Variable, Variables, store
from values import INT, UINT, Value, apply, convert, lane_of, lanewise

# The operation of each atomic counter. Each commutes with itself, so order does not matter.
ATOMICS = (("Add", "+"), ("Xor", "^"), ("Or", "|"), ("Max", "max"))


@dataclass(frozen=True)
class Exit:
    """How a statement ended, if not by falling off its end."""

    keyword: str
    label: str = ""
    value: Value = None


@dataclass(frozen=True)
class Statement(ABC):
    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def run(self, variables: Variables) -> Exit | None: ...


Block = tuple[Statement, ...]


def braced(*lines: object) -> str:
    return "{\n" + indent("".join(f"{line}\n" for line in lines), "  ") + "}"


def run_block(block: Block, variables: Variables) -> Exit | None:
    for statement in block:
        if ended := statement.run(variables):
            return ended
    return None


@dataclass(frozen=True)
class Declaration(Statement):
    name: str
    value: Expression

    def __str__(self) -> str:
        return f"{self.value.type.name} {self.name} = {self.value};"

    def run(self, variables: Variables) -> None:
        variables[self.name] = self.value.evaluate(variables)


@dataclass(frozen=True)
class Assignment(Statement):
    target: Place
    operator: str  # Empty for a plain assignment.
    value: Expression

    def __str__(self) -> str:
        return f"{self.target} {self.operator}= {self.value};"

    def run(self, variables: Variables) -> None:
        value = self.value.evaluate(variables)
        if self.operator:
            combine = partial(apply, self.operator, lane_of(self.target.type))
            value = lanewise(combine, self.target.evaluate(variables), value)
        store(variables, self.target.locate(variables), value)


@dataclass(frozen=True)
class Observation(Statement):
    """Makes a uint part of the thread's result."""

    value: Expression

    def __str__(self) -> str:
        return f"hash = hash * 31u + {self.value};"

    def run(self, variables: Variables) -> None:
        variables["hash"] = convert(UINT, variables["hash"] * 31 + self.value.evaluate(variables))


@dataclass(frozen=True)
class Atomic(Statement):
    memory: str  # "counters" for the whole grid, or "totals" for the group.
    slot: int
    value: Expression

    def __str__(self) -> str:
        return f"Interlocked{ATOMICS[self.slot][0]}({self.memory}[{self.slot}], {self.value});"

    def run(self, variables: Variables) -> None:
        cells, name = variables[self.memory], ATOMICS[self.slot][1]
        cells[self.slot] = apply(name, UINT, cells[self.slot], self.value.evaluate(variables))


@dataclass(frozen=True)
class Jump(Statement):
    keyword: str  # "break" or "continue"
    label: str = ""

    def __str__(self) -> str:
        return f"{self.keyword} {self.label}".strip() + ";"

    def run(self, variables: Variables) -> Exit:
        return Exit(self.keyword, self.label)


@dataclass(frozen=True)
class Return(Statement):
    value: Expression | None  # None leaves the kernel.

    def __str__(self) -> str:
        return f"return {self.value};" if self.value else "{ hashes[thread] = hash; return; }"

    def run(self, variables: Variables) -> Exit:
        return Exit("return", value=self.value.evaluate(variables) if self.value else None)


@dataclass(frozen=True)
class If(Statement):
    condition: Expression
    then: Block
    otherwise: Block

    def __str__(self) -> str:
        rest = f" else {braced(*self.otherwise)}" if self.otherwise else ""
        return f"if ({self.condition}) {braced(*self.then)}{rest}"

    def run(self, variables: Variables) -> Exit | None:
        taken = self.then if self.condition.evaluate(variables) else self.otherwise
        return run_block(taken, variables)


@dataclass(frozen=True)
class Loop(Statement):
    """It turns `turns` % 5 times, but a "do" at least once and a "once" just once."""

    form: str  # "for", "while", "do", "forever" or "once"
    counter: str
    turns: Expression
    body: Block

    def __str__(self) -> str:
        i, end = self.counter, f"{self.counter}_end"
        head, fetch = f"{i}_loop:", f"const uint {i} = {i}_next++;"
        start = f"uint {i}_next = 0;"
        if self.form == "for":
            lines = [f"{head} for (uint {i} = 0; {i} < {end}; ++{i}) {braced(*self.body)}"]
        elif self.form == "while":
            lines = [start, f"{head} while ({i}_next < {end}) {braced(fetch, *self.body)}"]
        elif self.form == "forever":
            leave = f"if ({i} >= {end}) break;"
            lines = [start, f"{head} for (;;) {braced(fetch, leave, *self.body)}"]
        else:
            again = "false" if self.form == "once" else f"{i}_next < {end}"
            lines = [start, f"{head} do {braced(fetch, *self.body)} while ({again});"]
        return "\n".join([f"const uint {end} = {self.turns} % 5u;", *lines])

    def run(self, variables: Variables) -> Exit | None:
        turns = self.turns.evaluate(variables) % 5
        for turn in range({"do": max(turns, 1), "once": 1}.get(self.form, turns)):
            variables[self.counter] = turn
            ended = run_block(self.body, variables)
            if ended in (Exit("break"), Exit("break", f"{self.counter}_loop")):
                break
            if ended not in (None, Exit("continue")):
                return ended
        return None


@dataclass(frozen=True)
class Case:
    labels: tuple[int | None, ...]  # None is `default`.
    body: Block  # Without a `break`, it falls into the next case.


@dataclass(frozen=True)
class Switch(Statement):
    """On its selector % 8, which is negative for a negative one."""

    selector: Expression
    cases: tuple[Case, ...]

    def __str__(self) -> str:
        lines = [
            " ".join("default:" if label is None else f"case {label}:" for label in case.labels)
            + f" {braced(*case.body)}"
            for case in self.cases
        ]
        return f"switch ({self.selector} % {Literal(self.selector.type, 8)}) {braced(*lines)}"

    def run(self, variables: Variables) -> Exit | None:
        places = {label: at for at, case in enumerate(self.cases) for label in case.labels}
        chosen = apply("%", INT, self.selector.evaluate(variables), 8)
        for case in self.cases[places.get(chosen, places.get(None, len(self.cases))) :]:
            if ended := run_block(case.body, variables):
                return None if ended == Exit("break") else ended
        return None


@dataclass(frozen=True)
class Function:
    name: str
    inputs: tuple[Variable, ...]
    inouts: tuple[Variable, ...]
    body: Block
    result: Expression

    def __str__(self) -> str:
        parameters = [f"{each.type.name} {each}" for each in self.inputs]
        parameters += [f"inout {each.type.name} {each}" for each in self.inouts]
        head = f"{self.result.type.name} {self.name}({', '.join(parameters)})"
        return f"{head} {braced(*self.body, Return(self.result))}"


@dataclass(frozen=True)
class Call(Statement):
    """Declares `name` as the result. Each inout is a part of another local variable."""

    name: str
    function: str
    inputs: tuple[Expression, ...]
    inouts: tuple[Place, ...]

    def __str__(self) -> str:
        arguments = ", ".join(map(str, self.inputs + self.inouts))
        return f"var {self.name} = {self.function}({arguments});"

    def run(self, variables: Variables) -> None:
        # No function calls itself and no two variables share a name, so one scope does for all.
        function: Function = variables[self.function]
        locations = [place.locate(variables) for place in self.inouts]
        values = [argument.evaluate(variables) for argument in self.inputs + self.inouts]
        for parameter, value in zip(function.inputs + function.inouts, values, strict=True):
            variables[parameter.name] = value
        ended = run_block((*function.body, Return(function.result)), variables)
        assert ended is not None
        for parameter, location in zip(function.inouts, locations, strict=True):
            store(variables, location, variables[parameter.name])
        variables[self.name] = ended.value
