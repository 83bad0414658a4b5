"""Random lists of kernels, operations, fills and copies, over views that overlap, give the same
bits fused as they do plain. PLAIT_LIST_SEEDS=FIRST:LAST runs other seeds than the first few."""

import os
import re

import numpy as np
import plait
import pytest
from plait import ops

from fused import KERNELS, Trial

SEEDS = range(*map(int, os.environ.get("PLAIT_LIST_SEEDS", "0:4").split(":")))
UNARY = [
    "negate",
    "abs",
    "floor",
    "round",
    "sqrt",
    "rsqrt",
    "exp",
    "log",
    "sin",
    "tanh",
    "erf",
    "sigmoid",
    "gelu",
    "relu",
    "sign",
]
BINARY = ["add", "subtract", "multiply", "divide", "minimum", "maximum", "less", "equal", "power"]
TERNARY = ["multiply_add", "select", "clamp"]


def add_on_host(uses):
    with np.errstate(all="ignore"):
        uses[1].buffer.map_mut()[:] += uses[0].buffer.map()


class RandomList(Trial):
    def __init__(self, device, seed):
        super().__init__(device, device.load(KERNELS), seed)
        self.side = 512 if seed % 8 == 3 else 32
        self.count = self.side**2
        self.wholes = [self.floats(2 * self.count + 8) for _ in range(3)]
        self.spare = self.floats(2 * self.count + 8)
        self.seen = self.floats(self.count)
        kinds = [np.float16, np.int32, np.int8] if seed % 2 else []
        self.others = [self.keep(self.random.integers(-9, 9, self.count).astype(k)) for k in kinds]
        self.temporaries, self.recorded = [], 0

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def dense(self):
        if self.temporaries and self.random.random() < 0.4:
            return self.pick(self.temporaries[-2:])
        start = self.pick([0] * 8 + [1, 4, self.count, self.count + 3])
        return self.pick(self.wholes)[start : start + self.count]

    def target(self):
        """A new temporary, which the next command must overwrite, or any dense view."""
        if self.random.random() < 0.6:
            return self.dense()
        self.made = self.commands.temporary("f32", self.count)
        return self.made

    def uses_of_step(self):
        return [(self.dense(), plait.Access.read), (self.seen, plait.Access.write)]

    def apart(self):
        """An input, and a new temporary."""
        source, self.made = self.dense(), self.commands.temporary("f32", self.count)
        return source, self.made

    def plane(self, written=False):
        side = self.side
        square = self.dense().reshape(side, side)
        wide = self.pick(self.wholes)[: 2 * self.count].reshape(side, 2 * side)
        choices = [square] * 8 + [square.T, square[::-1], wide[:, ::2], wide[:, side:]]
        choices += [other.reshape(side, side) for other in self.others]
        if not written:
            choices += [square[:1], square[:, :1], square[:1, :1]]
        return self.pick(choices)

    def floats_plane(self, written=False):
        while (plane := self.plane(written)).dtype != plait.DType.f32:
            pass
        return plane.broadcast((self.side, self.side))

    def operation(self):
        names, arity = self.pick(
            [(UNARY, 1), (BINARY, 2), (BINARY, 2), (TERNARY, 3), (["cast"], 1)]
        )
        inputs = [self.plane()] + [self.pick([self.plane(), 0.75, 2]) for _ in range(arity - 1)]
        out = self.target().reshape(self.side, self.side)
        if self.made is None:
            out = self.plane(written=True)
        getattr(ops, self.pick(names))(self.commands, *inputs, out=out)

    def whole_rows(self):
        x, line = self.floats_plane(), self.dense()[: self.side]
        self.pick(
            [
                lambda: ops.sum(self.commands, x, axis=self.pick([0, 1]), out=line),
                lambda: ops.softmax(self.commands, x, out=self.target().reshape(x.shape)),
                lambda: ops.rms_norm(self.commands, x, None, out=self.target().reshape(x.shape)),
                lambda: ops.dot(self.commands, x, self.floats_plane(), out=line),
            ]
        )()

    def add_command(self):
        count, grid, number = self.count, (self.side, self.side), self.random.uniform(-2, 2)
        self.pick(
            [self.operation] * 8
            + [self.whole_rows] * 2
            + [
                lambda: self.run("scale", count, self.dense(), self.target(), number),
                lambda: self.run("add_to", count, self.dense(), self.dense()),
                lambda: self.run("keep_positive", count, self.dense(), self.dense()),
                lambda: self.run("ramp", self.pick([count, count, count // 2]), self.dense()),
                lambda: self.run("set_constant", count, self.target()),
                lambda: self.run("tangent", count, self.dense(), self.target()),
                lambda: self.run("rotate", count, self.wholes[0], self.wholes[1], count),
                lambda: self.run("blur", grid, *self.apart(), self.side),
                lambda: self.run("odd", count, self.wholes[2], self.wholes[1]),
                lambda: self.run("iterate", count, self.dense(), self.target(), 3),
                lambda: self.run("mirror_groups", count, self.dense()),
                lambda: self.run("add_planes", grid, self.floats_plane(), self.floats_plane(True)),
                lambda: self.run("add_places", grid, self.dense(), self.side),
                lambda: self.commands.host(self.uses_of_step(), add_on_host),
                lambda: self.commands.fill(self.target(), self.pick([0, number])),
                lambda: self.commands.copy(self.floats_plane(), self.floats_plane(True)),
            ]
        )()

    def record(self, length):
        while self.recorded < length:
            self.made = None
            try:
                self.add_command()
            except plait.Error as error:
                # Views that partly overlap, or types that an operation does not take.
                assert error.code == plait.Errc.invalid_argument
                continue
            self.recorded += 1
            if self.made is not None:
                self.temporaries.append(self.made)


@pytest.mark.parametrize("seed", SEEDS)
def test_fused_lists_give_the_same_bits(device, seed):
    trial = RandomList(device, seed)
    trial.record(24)

    def rebind(program):
        if seed % 3 == 2:
            program.optimize()
            program.rebind([(trial.wholes[0], trial.spare)])

    launches = trial.compare(rebind)
    assert len(launches) < trial.schedule.commands
    failures = [
        one.reason
        for one in trial.schedule.launches
        if re.search("their kernel|compile", one.reason)
    ]
    assert not failures
