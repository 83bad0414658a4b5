"""Random kernels that only compute indices, under conditions and in loops.

Most of their checks are made once for a dispatch or a loop. Each kernel runs with several sets of
arguments, on buffers that are just long enough or just too short, so a bound that is off by one
shows.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

import numpy as np
import plait
from outcome import MARGIN, Fenced, Outcome, is_real_gpu, mistake_in, opened
from values import INT, UINT, apply, convert, integers

MOST_TURNS = 12
LONGEST_BUFFER = 20000
TRIALS = 12
# A GPU leaves the checks of so many threads to the host.
MANY_THREADS = 1 << 15


@dataclass
class Thread:
    values: dict[str, int]
    size: int  # Of the buffer `a`, whose element n is n + 1.
    sum: int = 0
    touched: list[tuple[str, int]] = field(default_factory=list)


@dataclass(frozen=True)
class Code:
    """Slang, and what it does in one thread. A statement gives whether it breaks its loop."""

    text: str
    run: Callable[[Thread], int]


def sequence(statements: list[Code]) -> Code:
    text = " ".join(each.text for each in statements)
    return Code(f"{{ {text} }}\n", lambda thread: any(each.run(thread) for each in statements))


class IndexKernel:
    def __init__(self, seed: int, *, wide: bool) -> None:
        self.random = Random(seed)
        self.type = self.random.choice((UINT, UINT, INT, integers(64)[0] if wide else INT))
        self.group = self.random.choice(((8, 1), (4, 2), (3, 2)))
        self.has_barrier = self.random.random() < 0.3
        self.names = ["p", "q", "gx"]
        self.used: list[Code] = []  # Parts of conditions, which indices are likely to share.
        self.loops = 0
        self.body = self.loop(0, barrier=True) if self.has_barrier else self.per_thread(0)

    def per_thread(self, depth: int, *, in_loop: bool = False) -> Code:
        self.names += ["x", "x", "y", "lx"]
        return self.block(depth, in_loop=in_loop)

    def number(self, value: int) -> Code:
        return Code(f"{self.type.name}({value})", lambda _: value)

    def binary(self, name: str, a: Code, b: Code) -> Code:
        text = f"{name}({a.text}, {b.text})" if name.isalpha() else f"({a.text} {name} {b.text})"
        return Code(text, lambda thread: apply(name, self.type, a.run(thread), b.run(thread)))

    def variable(self, name: str) -> Code:
        return Code(name, lambda thread: thread.values[name])

    def expression(self, depth: int) -> Code:
        choose, chance = self.random.choice, self.random.random()
        if self.used and chance < 0.25:
            return choose(self.used)
        if depth == 0 or chance < 0.35:
            return self.variable(choose(self.names + self.names[-1:] * 2))
        first = self.expression(depth - 1)
        if chance < 0.42:
            test, other = self.condition(), self.expression(depth - 1)
            return Code(
                f"({test.text} ? {first.text} : {other.text})",
                lambda thread: (first if test.run(thread) else other).run(thread),
            )
        name = choose(
            ("+", "+", "+", "*", "*", "-", "min", "max", "/", "%", ">>", "<<", "&", "|", "^")
        )
        if name in (">>", "<<") or self.random.random() < 0.35:
            return self.binary(name, first, self.number(self.random.randint(1, 5)))
        # Slang folds x / x, also where x is zero.
        second = self.variable("r") if name in "/%" else self.expression(depth - 1)
        return self.binary(name, first, second)

    def condition(self) -> Code:
        left = self.expression(1)
        right = self.random.choice(
            (self.variable("p"), self.variable("q"), self.expression(0), self.number(0))
        )
        test = self.binary(self.random.choice(("<", "<", "<=", ">", ">=", "==", "!=")), left, right)
        self.used.append(left)
        if self.random.random() < 0.7:
            return test
        other, joins = self.condition(), self.random.choice((all, any))
        return Code(
            f"({test.text} {'&&' if joins is all else '||'} {other.text})",
            lambda thread: joins((test.run(thread), other.run(thread))),
        )

    def access(self) -> Code:
        index, writes = self.expression(self.random.randint(1, 3)), self.random.random() < 0.4

        def run(thread: Thread) -> bool:
            at = index.run(thread)
            thread.touched.append(("b" if writes else "a", at))
            if not writes:
                thread.sum = (thread.sum * 31 + (at + 1 if 0 <= at < thread.size else 0)) % 2**32
            return False

        return Code(
            f"b[{index.text}] = 1;" if writes else f"sum = sum * 31 + a[{index.text}];", run
        )

    def block(self, depth: int, *, in_loop: bool) -> Code:
        names, used, statements = len(self.names), len(self.used), []
        for _ in range(self.random.randint(1, 2)):
            chance = self.random.random() + 0.2 * depth
            if chance < 0.4:
                statements.append(self.loop(depth))
            elif chance < 0.75:
                statements.append(self.branch(depth, in_loop=in_loop))
            elif chance < 0.9 and in_loop:
                test = self.condition()
                statements += [Code(f"if ({test.text}) break;", test.run), self.access()]
            else:
                statements.append(self.access())
        del self.names[names:], self.used[used:]
        return sequence(statements)

    def branch(self, depth: int, *, in_loop: bool) -> Code:
        test = self.condition()
        yes = self.block(depth + 1, in_loop=in_loop)
        no = sequence([self.access()] if self.random.random() < 0.3 else [])
        return Code(
            f"if ({test.text}) {yes.text} else {no.text}",
            lambda thread: (yes if test.run(thread) else no).run(thread),
        )

    def loop(self, depth: int, *, barrier: bool = False) -> Code:
        self.loops += 1
        name, choose = f"k{self.loops}", self.random.choice
        counter, low = self.variable(name), choose((self.number(0), self.expression(1)))
        first, limit, order, change = low, self.expression(1), choose(("<", "<", "<=", "!=")), "+"
        if self.random.random() < 0.25:
            first, limit, order, change = limit, low, choose((">", ">=")), choose(("-", "-", ">>"))
        size = choose((self.number(1), self.number(choose((2, 3, 4))), self.variable("r")))
        step, test = self.binary(change, counter, size), self.binary(order, counter, limit)
        tests_first, names, used = self.random.random() < 0.8, len(self.names), len(self.used)
        self.names.append(name)
        body = self.per_thread(depth + 1) if barrier else self.block(depth + 1, in_loop=True)
        del self.names[names:], self.used[used:]

        def run(thread: Thread) -> bool:
            thread.values[name] = first.run(thread)
            for turn in range(MOST_TURNS):
                if ((turn > 0 or tests_first) and not test.run(thread)) or body.run(thread):
                    break
                thread.values[name] = step.run(thread)
            return False

        turn = (
            f"if ({name}_turns++ == {MOST_TURNS}) break; {body.text}"
            f"{'GroupMemoryBarrierWithGroupSync();' * barrier} {name} = {step.text};"
        )
        text = (
            f"while ({test.text}) {{ {turn} }}"
            if tests_first
            else f"do {{ {turn} }} while ({test.text});"
        )
        return Code(f"{self.type.name} {name} = {first.text}; uint {name}_turns = 0; {text}", run)

    def __str__(self) -> str:
        number = self.type.name
        return f"""[shader("compute")] [numthreads({self.group[0]}, {self.group[1]}, 1)]
void run(uint2 id : SV_DispatchThreadID, uint2 lane : SV_GroupThreadID, uint2 group : SV_GroupID,
         StructuredBuffer<uint> a, RWStructuredBuffer<uint> b, RWStructuredBuffer<uint> sums,
         uniform {number} p, uniform {number} q, uniform {number} r, uniform uint width) {{
{number} x = id.x, y = id.y, lx = lane.x, gx = group.x;
uint sum = 0;
{self.body.text}
sums[id.y * width + id.x] = sum;
}}
"""

    def model(self, values: dict[str, int], grid: tuple[int, int], size: int) -> list[Thread]:
        across = self.group[0]
        places = [(x, y) for y in range(grid[1]) for x in range(grid[0])]
        threads = [
            Thread(values | {"x": x, "y": y, "lx": x % across, "gx": x // across}, size)
            for x, y in places
        ]
        for thread in threads:
            self.body.run(thread)
        return threads


def run_trial(
    device: plait.Device, source: IndexKernel, kernel: plait.Kernel, *, reports: bool
) -> str:
    """Returns what is wrong, if anything."""
    random = source.random
    numbers = (0, 1, 2, 3, 5, 7, 8, 9, 12, 17, 23, 24, 40, -1, 2**31 - 2)
    values = {name: convert(source.type, random.choice(numbers)) for name in "pq"}
    values["r"] = convert(source.type, random.choice((1, 1, 2, 3, 4, 7, 0, -1)))
    grid = (random.randint(1, 26), random.randint(1, 4))
    if source.has_barrier:
        grid = (source.group[0] * random.randint(1, 3), source.group[1] * random.randint(1, 2))
    touched = {each for thread in source.model(values, grid, 0) for each in thread.touched}
    sizes = {}
    for name in "ab":
        last = max((at for of, at in touched if of == name and 0 <= at < LONGEST_BUFFER), default=0)
        sizes[name] = max(0, last + random.choice((1, 1, 1, 0, 0, -2)))
    if is_real_gpu(device) and not all(-MARGIN <= at < sizes[of] + MARGIN for of, at in touched):
        return ""
    outside = {(of, at) for of, at in touched if not 0 <= at < sizes[of]}
    arrays = {
        "a": np.arange(1, sizes["a"] + 1, dtype="u4"),
        "b": np.zeros(sizes["b"], "u4"),
        "sums": np.zeros(grid[0] * grid[1], "u4"),
    }
    fenced = {name: Fenced(device, array) for name, array in arrays.items()}
    arguments = {name: each.view for name, each in fenced.items()} | values | {"width": grid[0]}
    # The kernel ignores the third axis, so each layer stores the same values again.
    layers = random.choice((1, MANY_THREADS // (grid[0] * grid[1]) + 1))
    message = mistake_in(device, kernel, plait.threads(*grid, layers), arguments)
    case = f"with {values}, a grid of {(*grid, layers)} and sizes {sizes}"
    if not all(each.is_intact() for each in fenced.values()):
        return f"{case} it wrote outside a view"
    if reports and (outside or message):
        found = re.search(r"index (-?\d+) is out of bounds for parameter '(\w)'", message)
        is_named = found and (found[2], int(found[1])) in outside
        return "" if is_named else f"{case}, '{message}' names none of {sorted(outside)[:9]}"
    sums = [thread.sum for thread in source.model(values, grid, sizes["a"])]
    marks = [("b", at) in touched for at in range(sizes["b"])]
    if (
        message
        or fenced["sums"].view.numpy().tolist() != sums
        or fenced["b"].view.numpy().tolist() != marks
    ):
        return f"{case} its results differ {message}"
    return ""


def check_indices(device_name: str, seed: int) -> Outcome:
    device = opened(device_name)
    source = IndexKernel(seed, wide=device.supports(plait.Feature.int64))
    reports = seed % 3 != 0
    kernel = device.compile(str(source), bounds="report" if reports else "ignore").kernel("run")
    for _ in range(TRIALS):
        if fault := run_trial(device, source, kernel, reports=reports):
            return Outcome("wrong", fault)
    return Outcome("right")
