"""repeat_while and when as `with` blocks, and the example that is built on them."""

import runpy
from pathlib import Path

import numpy as np
import plait
import pytest
from plait import ops

example = runpy.run_path(str(Path(__file__).parents[2] / "examples/solver/solver.py"))


def test_blocks_nest_and_give_the_index_for_set(device):
    left, total = device.buffer("i32", 1), device.buffer("i32", 1)
    commands = device.commands()
    commands.fill(left, 5)
    with commands.repeat_while(left, at_most=100) as loop:
        large = commands.temporary("bool", 1)
        ops.greater(commands, left, 2, large)
        with commands.when(large):
            ops.add(commands, total, left, total)
        ops.subtract(commands, left, 1, left)
    program = commands.finish()
    program.submit()
    assert (loop, total.numpy()[0], left.numpy()[0]) == (1, 5 + 4 + 3, 0)
    program.set(loop, "at_most", 1)
    program.submit()
    assert (total.numpy()[0], left.numpy()[0]) == (17, 4)


def test_an_exception_forgets_the_loop_and_keeps_the_rest(device):
    y = device.buffer("u32", 1)
    with device.commands() as commands:
        commands.fill(y, 1)
        with pytest.raises(KeyError), commands.when(y):
            commands.fill(y, 2)
            raise KeyError
        with pytest.raises(plait.Error, match="host step cannot be in the body"), commands.when(y):
            commands.host([], print)
        assert commands.size == 1
    assert y.numpy()[0] == 1


def test_the_solver_ends_on_its_residual(device):
    solver = example["Solver"](device, 12)
    b = example["right_hand_side"](12)
    solver.b.write(b.ravel())
    solver.program.submit()
    assert 1e-6 < example["relative_residual"](solver.x.numpy(), b) < 2e-4
    assert 10 < solver.turns.numpy()[0] < 60

    solver.b.write(np.zeros(b.size, np.float32))
    solver.program.submit()
    assert solver.turns.numpy()[0] == 0
    assert not solver.x.numpy().any()
