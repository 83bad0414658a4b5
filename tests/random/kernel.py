"""A whole random kernel: its source, its data, and what the model says that it writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from expressions import Expression, Variable, Variables
from numpy.typing import NDArray
from statements import ATOMICS, Block, Function, braced, run_block
from values import FLOAT, INT, UINT, Array, Struct, Value, c_dtype

LONGEST_ARRAY = 3
RECORDS = 4

# What a kernel reads besides its structs. `floats` has the infinities and a NaN.
WORDS = Variable(Array(UINT, 32), "words")
FLOATS = Variable(Array(FLOAT, 8), "floats")
BIAS = Variable(INT, "bias")
THREAD = Variable(UINT, "thread")


def same(a: Value, b: Value) -> bool:
    if isinstance(a, tuple):
        return all(map(same, a, b))
    return bool(a == b or (a != a and b != b))


@dataclass(frozen=True)
class Exchange:
    """Each thread puts a value in groupshared memory, and after a barrier observes another's."""

    value: Expression
    partner: Expression

    def lines(self, group_size: int) -> list[str]:
        totals = " + ".join(f"totals[{slot}]" for slot in range(len(ATOMICS)))
        return [
            f"cells[lane] = {self.value};",
            "GroupMemoryBarrierWithGroupSync();",
            f"hash = hash * 31u + cells[{self.partner} % {group_size}u] + {totals};",
            "GroupMemoryBarrierWithGroupSync();",
        ]

    def run(self, group: list[Variables]) -> None:
        cells = [self.value.evaluate(thread) for thread in group]
        for thread in group:
            seen = cells[self.partner.evaluate(thread) % len(group)] + sum(thread["totals"])
            thread["hash"] = (thread["hash"] * 31 + seen) % 2**32


@dataclass(frozen=True)
class Phase:
    """All threads of a group run the block and then the exchange, so many times."""

    block: Block
    exchange: Exchange
    rounds: int


@dataclass(frozen=True)
class Kernel:
    """`own` is the thread's element of a buffer, and `state` a static variable."""

    structs: tuple[Struct, ...]  # Each may hold those before it. The last is that of the data.
    data: dict[str, Value]  # By parameter.
    group_size: int
    threads: int  # Whole groups, if there are phases.
    functions: tuple[Function, ...]
    start: Block
    phases: tuple[Phase, ...]
    end: Block  # Only this may return early, since no barrier follows.

    def __str__(self) -> str:
        record = self.structs[-1].name
        lines: list[object] = [
            f"struct {each.name} "
            + braced(*(f"{field.name} m{at};" for at, field in enumerate(each.fields)))
            for each in self.structs
        ]
        for count in range(1, LONGEST_ARRAY + 1):
            names = [f"e{at}" for at in range(count)]
            parameters = ", ".join(f"T {name}" for name in names)
            lines.append(
                f"Array<T, {count}> array{count}<T>({parameters}) "
                f"{{ return {{ {', '.join(names)} }}; }}"
            )
        lines += [
            "cbuffer Knobs { uint zero; float one; int bias; }",
            f"ConstantBuffer<{record}> block;",
            f"StructuredBuffer<{record}> records;",
            "StructuredBuffer<uint> words;",
            "StructuredBuffer<float> floats;",
            f"RWStructuredBuffer<{record}> owned;",
            "RWStructuredBuffer<uint> counters;",
            "#define own owned[thread]",
            f"groupshared uint cells[{self.group_size}];",
            f"groupshared uint totals[{len(ATOMICS)}];",
            "static uint thread;",
            "static uint hash = 0;",
            f"static {record} state;",
            *self.functions,
            f'[shader("compute")] [numthreads({self.group_size}, 1, 1)]',
            "void run(uint id : SV_DispatchThreadID, uint lane : SV_GroupIndex,",
            f"         uniform {record} given, RWStructuredBuffer<uint> hashes) "
            + braced(*self._body()),
        ]
        return "".join(f"{line}\n" for line in lines)

    def _body(self) -> list[object]:
        lines: list[object] = ["thread = id;", "state = own;"]
        if self.phases:
            lines.append(f"if (lane < {len(ATOMICS)}) totals[lane] = 0;")
            lines.append("GroupMemoryBarrierWithGroupSync();")
        lines += self.start
        for phase in self.phases:
            body = braced(*phase.block, *phase.exchange.lines(self.group_size))
            lines.append(f"for (uint pass = zero; pass < {phase.rounds}; ++pass) {body}")
        return [*lines, *self.end, "hashes[thread] = hash;"]

    def arguments(self) -> dict[str, NDArray[Any]]:
        """In C's layout. Those of no axes are values, and the others buffers."""
        record = c_dtype(self.structs[-1])
        return {
            "zero": np.array(0, "u4"),
            "one": np.array(1, "f4"),
            "bias": np.array(self.data["bias"], "i4"),
            "block": np.array(self.data["block"], record),
            "given": np.array(self.data["given"], record),
            "records": np.array(list(self.data["records"]), record),
            "words": np.array(self.data["words"], "u4"),
            "floats": np.array(self.data["floats"], "f4"),
            "owned": np.array(list(self.data["owned"]), record),
            "counters": np.zeros(len(ATOMICS), "u4"),
            "hashes": np.zeros(self.threads, "u4"),
        }

    def model(self) -> dict[str, list[Value]]:
        """What the buffers that it writes hold afterwards."""
        counters = [0] * len(ATOMICS)
        common = self.data | {each.name: each for each in self.functions} | {"counters": counters}
        threads = [
            common | {"thread": index, "hash": 0, "own": own, "state": own}
            for index, own in enumerate(self.data["owned"])
        ]
        for first in range(0, self.threads, self.group_size):
            group, totals = threads[first : first + self.group_size], [0] * len(ATOMICS)
            for thread in group:
                thread["totals"] = totals
                run_block(self.start, thread)
            for phase in self.phases:
                for _ in range(phase.rounds):
                    for thread in group:
                        run_block(phase.block, thread)
                    phase.exchange.run(group)
            for thread in group:
                run_block(self.end, thread)
        return {
            "hashes": [thread["hash"] for thread in threads],
            "owned": [thread["own"] for thread in threads],
            "counters": counters,
        }

    def difference(self, actual: dict[str, NDArray[Any]], expected: dict[str, list[Value]]) -> str:
        """Between what a device wrote and what the model did. Empty if there is none."""
        arrays = self.arguments()
        for name, values in expected.items():
            found = actual[name].view(arrays[name].dtype).tolist()
            for index, (wanted, got) in enumerate(zip(values, found, strict=True)):
                if not same(wanted, got):
                    return f"{name}[{index}] is {got}, and should be {wanted}"
        return ""
