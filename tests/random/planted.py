"""The random kernels with wrong indices planted: each is named, and touches nothing."""

import re
from dataclasses import dataclass

import plait
from expressions import Element, Member, Place, Variables, as_word
from generate import Context, KernelMaker
from kernel import RECORDS, THREAD, WORDS, Kernel
from outcome import Fenced, Outcome, is_real_gpu, mistake_in, opened
from statements import Assignment, Exit, Observation, Statement
from values import UINT, Scalar, Struct, Value, convert, parts_of

BUFFERS = {"words": "words", "records": "records", "own": "owned"}


@dataclass(frozen=True)
class Mistake:
    index: int
    size: int
    variable: str


@dataclass(frozen=True)
class Stray(Element):
    """In one thread its index is moved out of range, which it may leave at either end."""

    thread: int
    distance: int

    def __str__(self) -> str:
        size = len(parts_of(self.of.type))
        stray = f"(thread == {self.thread} ? {self.distance} : 0)"
        return f"{self.of}[int({self.index} % {size}u) + {stray}]"

    def mistake(self, variables: Variables) -> Mistake | None:
        if variables["thread"] != self.thread:
            return None
        name, steps = self.locate(variables)
        return Mistake(steps[-1] + self.distance, len(parts_of(self.of.type)), name)


@dataclass(frozen=True)
class StrayObservation(Observation):
    stray: Stray
    seen: list[Mistake]

    def run(self, variables: Variables) -> None:
        if not (mistake := self.stray.mistake(variables)):
            return super().run(variables)
        self.seen.append(mistake)
        variables["hash"] = convert(UINT, variables["hash"] * 31)


@dataclass(frozen=True)
class StrayAssignment(Assignment):
    """An observation of the same array follows, so that the store is not dead."""

    stray: Stray
    seen: list[Mistake]
    then: Observation

    def __str__(self) -> str:
        return f"{super().__str__()} {self.then}"

    def run(self, variables: Variables) -> None:
        if mistake := self.stray.mistake(variables):
            self.seen.append(mistake)
        else:
            super().run(variables)
        self.then.run(variables)


@dataclass(frozen=True)
class StrayRecord(Statement):
    """One thread writes a whole element past the end of `owned`."""

    thread: int
    past: int
    seen: list[Mistake]

    def __str__(self) -> str:
        return f"if (thread == {self.thread}) owned[owned.getCount() + {self.past}] = state;"

    def run(self, variables: Variables) -> Exit | None:
        if variables["thread"] == self.thread:
            size = len(variables["owned"])
            self.seen.append(Mistake(size + self.past, size, "own"))
        return None


class Planter(KernelMaker):
    """With `only_buffers`, an index that is not checked still stays within a margin."""

    def __init__(self, seed: int, *, only_buffers: bool) -> None:
        super().__init__(seed)
        self.only_buffers = only_buffers
        self.seen: list[Mistake] = []  # What the model has met.

    def statement(self, context: Context) -> Statement:
        return self.plant(context) if self.chance(0.12) else super().statement(context)

    def plant(self, context: Context) -> Statement:
        thread = self.random.randrange(5)
        if self.chance(0.15):
            return StrayRecord(thread, self.random.randrange(RECORDS), self.seen)
        whole: Place = self.random.choice(self.readable)
        if self.only_buffers:
            whole = self.random.choice([v for v in self.readable if v.name in ("words", "records")])
        writes = whole in self.globals + self.locals and self.chance(0.6)
        while isinstance(whole.type, Struct) or (not self.only_buffers and self.chance(0.3)):
            if isinstance(whole.type, Scalar):
                break
            whole = self.step_into(whole, None, 0)
        if isinstance(whole.type, Scalar):
            whole, writes = WORDS, False
        parts = parts_of(whole.type)
        distance = self.random.choice((-1, 1)) * (len(parts) + self.random.randrange(3))
        stray = Stray(parts[0], whole, self.expression(UINT, 1), thread, distance)
        place: Place = stray
        neighbour: Place = Element(parts[0], whole, THREAD)
        while not isinstance(place.type, Scalar):
            at = self.random.randrange(len(parts_of(place.type)))
            part = parts_of(place.type)[at]
            place, neighbour = Member(part, place, at), Member(part, neighbour, at)
        if not writes:
            return StrayObservation(as_word(place), stray, self.seen)
        value = self.expression(place.type, 1)
        return StrayAssignment(place, "", value, stray, self.seen, Observation(as_word(neighbour)))


def plant(seed: int, *, only_buffers: bool = False) -> tuple[Kernel, list[Mistake]]:
    """The list is filled when the kernel's model runs."""
    planter = Planter(seed, only_buffers=only_buffers)
    return planter.kernel(), planter.seen


def names(message: str, mistake: Mistake) -> bool:
    """Slang copies some arrays in order to index them, and such a copy has no name of its own."""
    found = re.search(r"index (-?\d+) is out of bounds for (.*), whose size is (\d+) ", message)
    if not found or (int(found[1]), int(found[3])) != (mistake.index, mistake.size):
        return False
    name = re.search(r"'(\w+)", found[2])
    return not name or name[1] == BUFFERS.get(mistake.variable, mistake.variable)


def check_planted(device_name: str, seed: int) -> Outcome:
    """With `report` the list names a mistake, and with `ignore` every value is the model's."""
    device = opened(device_name)
    kernel, mistakes = plant(seed, only_buffers=is_real_gpu(device))
    expected, arrays = kernel.model(), kernel.arguments()
    for bounds in ("report", "ignore"):
        fenced = {name: Fenced(device, array) for name, array in arrays.items() if array.ndim}
        arguments: dict[str, Value] = {name: array.tobytes() for name, array in arrays.items()}
        arguments |= {name: each.view for name, each in fenced.items()}
        compiled = device.compile(str(kernel), bounds=bounds).kernel("run")
        message = mistake_in(device, compiled, plait.threads(kernel.threads), arguments)
        if spoilt := [name for name, each in fenced.items() if not each.is_intact()]:
            return Outcome("wrong", f"it wrote outside {spoilt[0]}")
        if mistakes and bounds == "report":
            if not any(names(message, mistake) for mistake in mistakes):
                return Outcome("wrong", f"'{message}' names none of {set(mistakes)}")
        elif message:
            return Outcome("wrong", message)
        elif difference := kernel.difference(
            {n: fenced[n].view.numpy() for n in expected}, expected
        ):
            return Outcome("wrong", f"with {bounds}, {difference}")
    return Outcome("right")
