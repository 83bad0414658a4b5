"""Arrays that Plait and a library on the CPU both go on using."""

import signal
import sys
import threading
import time
import types

import numpy as np
import plait
import pytest

from checks import refused
from sharing import PRELUDE, SIZE, Offer, distinct, fill, filled, held_fill, late_copy, opened

WRITE = plait.Access.write


@pytest.fixture
def cpu():
    return opened("cpu")


@pytest.fixture(params=["imported", "exported", "by address"])
def pair(request, cpu):
    """An array and a buffer of the same zeros."""
    if request.param == "exported":
        buffer = filled(cpu, 0)
        return np.from_dlpack(buffer), buffer
    array = np.zeros(SIZE, np.float32)
    if request.param == "imported":
        return array, cpu.from_dlpack(array)
    return array, cpu.import_(array.ctypes.data, "f32", SIZE, array)


def slow_fill(commands, buffer, value):
    commands.host([(buffer, WRITE)], lambda _: time.sleep(0.05))
    commands.fill(buffer, value)
    return commands


def test_the_array_has_the_result_once_submit_returns(cpu, pair):
    array, buffer = pair
    late_copy(filled(cpu, 1), buffer)
    assert distinct(array) == [1]
    slow_fill(cpu.commands(), buffer[1:], 2).finish().submit()
    assert distinct(array[1:]) == [2]


def test_the_array_may_be_overwritten_once_submit_returns(cpu, pair):
    array, buffer = pair
    result = filled(cpu, -1)
    late_copy(buffer, result)
    array[:] = 1
    assert distinct(result.numpy()) == [0]


def test_a_write_behind_other_work_is_waited_for(cpu, pair):
    array, buffer = pair
    slow_fill(cpu.commands(), buffer, 1).submit(overlap=True)
    buffer.write(2)
    assert distinct(array) == [2]


def test_overlap_is_asked_for_and_a_loan_ends_it(cpu, pair):
    array, buffer = pair
    commands, go = cpu.commands(), threading.Event()
    commands.host([(buffer, WRITE)], lambda _: go.wait(60))
    commands.submit(overlap=True)
    commands.fill(buffer, 1)
    assert not commands.finish().submit(overlap=True).done()
    go.set()
    with cpu.lend(buffer):
        assert distinct(array) == [1]


def test_held_work_is_waited_for_by_the_call_that_releases_it(cpu, pair):
    array, buffer = pair
    event = held_fill(buffer, 1)
    slow_fill(cpu.commands(), buffer, 2).submit()
    assert distinct(array) == [0]
    event.signal(1)
    assert distinct(array) == [2]
    deferred = slow_fill(cpu.commands(), buffer, 3).enqueue()
    deferred.commit()
    assert distinct(array) == [3]


def test_a_step_that_waits_for_its_submitter_is_given_up_on(run_python):
    script = """
import queue, numpy as np, plait
device, messages = sharing.opened("cpu"), queue.Queue()
array = np.zeros(1, np.int32)
buffer = device.from_dlpack(array)
for count in range(50):
    with device.commands() as commands:
        commands.host([(buffer, plait.Access.write)], lambda _: array.__iadd__(messages.get()))
    messages.put(count)
print(buffer.numpy())
"""
    result = run_python(PRELUDE + script)
    assert result.stdout == "[1225]\n"
    assert 1 <= result.stderr.count("may be waiting for this thread") <= 5


def test_ctrl_c_ends_the_wait(cpu, pair):
    commands, go = cpu.commands(), threading.Event()

    def step(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        go.wait(60)

    commands.host([(pair[1], WRITE)], step)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        commands.submit()
        time.sleep(0)
    signal.signal(signal.SIGINT, before)
    go.set()
    assert commands.size == 0
    cpu.synchronize()


def test_one_array_may_be_imported_into_two_devices(cpu):
    array = np.zeros(SIZE, np.float32)
    first, second = cpu.from_dlpack(array), plait.Device("cpu").from_dlpack(array)
    late_copy(filled(cpu, 1), first)
    assert distinct(second.numpy()) == [1]


def test_a_consumer_that_ignores_the_read_only_flag_writes_to_a_copy(cpu, tmp_path):
    np.ones(SIZE, np.float32).tofile(tmp_path / "ones")
    imported = cpu.from_dlpack(np.memmap(tmp_path / "ones", np.float32, "r"))
    for buffer in (cpu.map_file(tmp_path / "ones", "f32"), imported):
        array = np.from_dlpack(buffer)
        fill(cpu.import_(array.ctypes.data, "f32", SIZE), 2)
        assert (distinct(array), distinct(buffer.numpy())) == ([2], [1])
        with pytest.raises(BufferError, match="only as a copy"):
            np.from_dlpack(buffer, copy=False)


class Foreign(Offer):
    def __init__(self, array):
        super().__init__(array.__dlpack_device__(), array.__dlpack__)

    def is_neg(self):
        return True


def test_a_lazily_negated_tensor_is_refused(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=Foreign))
    with refused("resolve_neg"):
        cpu.from_dlpack(Foreign(np.ones(1)))


def test_an_array_of_jax_is_read_only_and_can_go_back(cpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", types.SimpleNamespace(Array=Foreign))
    buffer = cpu.from_dlpack(Foreign(np.arange(4.0)))
    with refused("read-only import", plait.Errc.read_only):
        fill(buffer, 0)
    assert np.from_dlpack(Offer((1, 0), lambda **_: buffer[2:].__dlpack__())).tolist() == [2, 3]


def test_pytorch_is_given_no_negative_stride(cpu):
    pytorch = {"__name__": "torch.utils.dlpack"}
    exec("def take(array, **options): return array.__dlpack__(**options)", pytorch)
    backwards = cpu.buffer_from([1, 2, 3])[::-1]
    with pytest.raises(BufferError, match="negative stride"):
        pytorch["take"](backwards)
    assert pytorch["take"](backwards, copy=True)
    assert pytorch["take"](backwards[::-1])
