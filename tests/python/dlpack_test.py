"""DLPack on the CPU, with NumPy and with capsules that no library here would make."""

import ctypes
import threading
import time
import weakref

import numpy as np
import plait
import pytest

from checks import refused
from sharing import PRELUDE, SIZE, Offer, distinct, fill, filled, held_fill, late_copy, opened

CPU = (1, 0)
TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
VIEWS = {
    "dense": lambda a: a,
    "transposed": lambda a: a.T,
    "gaps": lambda a: a[1:, ::2, 1:4],
    "backwards": lambda a: a[::-1, :, ::-2],
    "scalar": lambda a: a[1, 2, 3, ...],
}

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
Extents = ctypes.POINTER(ctypes.c_int64)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
rename_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_SetName", ctypes.pythonapi)
)
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


class Managed(ctypes.Structure):
    """DLManagedTensorVersioned, flattened."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", Deleter),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("ordinal", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", Extents),
        ("strides", Extents),
        ("byte_offset", ctypes.c_uint64),
    )


class Handmade(Offer):
    """0, 1, 2 and so on as f32, unless `fields` say otherwise. It must outlive its buffers."""

    def __init__(self, shape, strides=None, **fields):
        self.values = np.arange(16, dtype=np.float32)
        self.deleted_on = []
        deleter = Deleter(lambda _: self.deleted_on.append(threading.current_thread()))
        usual = {"major": 1, "device_type": 1, "code": 2, "bits": 32, "lanes": 1}
        usual |= {"data": self.values.ctypes.data, "ndim": len(shape), "deleter": deleter}
        self.managed = Managed(shape=(ctypes.c_int64 * len(shape))(*shape), **(usual | fields))
        if strides:
            self.managed.strides = (ctypes.c_int64 * len(strides))(*strides)
        capsule = new_capsule(ctypes.addressof(self.managed), FRESH, None)
        super().__init__(CPU, lambda **_: capsule)


@pytest.fixture
def cpu():
    return opened("cpu")


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.001)
    return condition()


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_goes_both_ways_without_a_copy(cpu, dtype):
    array = np.arange(5).astype(dtype)
    buffer = cpu.from_dlpack(array)
    assert buffer.dtype == cpu.buffer_from(array).dtype
    back = np.from_dlpack(buffer)
    assert back.dtype == array.dtype
    assert back.ctypes.data == buffer.native() == array.ctypes.data


def test_bf16_goes_both_ways(cpu):
    buffer = cpu.buffer(plait.DType.bf16, 3)
    capsule = buffer.__dlpack__(max_version=(1, 0))
    managed = Managed.from_address(capsule_pointer(capsule, FRESH))
    assert (managed.code, managed.bits, managed.lanes) == (4, 16, 1)
    assert cpu.from_dlpack(Offer(CPU, lambda **_: capsule)).dtype == plait.DType.bf16


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_comes_in_and_only_its_elements_are_written(cpu, view):
    array = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    expected = array.copy()
    buffer = cpu.from_dlpack(view(array))
    np.testing.assert_array_equal(buffer.numpy(), view(array), strict=True)
    fill(buffer, -1).wait()
    view(expected)[...] = -1
    np.testing.assert_array_equal(array, expected)


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_goes_out_and_only_its_elements_are_written(cpu, view):
    expected = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    buffer = cpu.buffer_from(expected)
    array = np.from_dlpack(view(buffer))
    np.testing.assert_array_equal(array, view(expected), strict=True)
    array[...] = view(expected)[...] = -1
    np.testing.assert_array_equal(buffer.numpy(), expected)


def test_views_that_overlap_themselves_go_both_ways(cpu):
    array = np.arange(6, dtype=np.float32)
    for shape, strides in [((4, 3), (4, 4)), ((2, 6), (0, 4))]:
        view = np.lib.stride_tricks.as_strided(array, shape, strides)[::-1]
        np.testing.assert_array_equal(np.from_dlpack(cpu.from_dlpack(view)), view)


def test_empty_arrays_go_both_ways(cpu):
    buffer = cpu.from_dlpack(np.zeros((3, 0, 2), np.int16))
    np.testing.assert_array_equal(np.from_dlpack(buffer), np.zeros((3, 0, 2), "i2"), strict=True)
    tensor = Handmade([0, 2], [2, 1], data=None)
    assert cpu.from_dlpack(tensor).numpy().shape == (0, 2)
    assert eventually(lambda: tensor.deleted_on)


@pytest.mark.parametrize(
    ("strides", "expected"), [(None, [[3, 4], [5, 6]]), ([-3, 2], [[3, 5], [0, 2]])]
)
def test_the_byte_offset_counts_with_and_without_strides(cpu, strides, expected):
    tensor = Handmade([2, 2], strides, byte_offset=12)
    assert cpu.from_dlpack(tensor).numpy().tolist() == expected
    assert eventually(lambda: tensor.deleted_on)


def test_a_tensor_may_have_no_deleter(cpu):
    tensor = Handmade([2], deleter=Deleter())
    assert cpu.from_dlpack(tensor).numpy().tolist() == [0, 1]


def test_capsules_from_before_versions_go_both_ways(cpu):
    array = np.arange(3.0)
    buffer = cpu.from_dlpack(Offer(CPU, lambda stream: array.__dlpack__()))
    assert '"dltensor"' in repr(buffer.__dlpack__(max_version=(0, 8)))
    assert '"dltensor_versioned"' in repr(buffer.__dlpack__(max_version=(2, 0)))
    assert np.shares_memory(np.from_dlpack(Offer(CPU, lambda **_: buffer.__dlpack__())), array)


def test_what_is_read_only_stays_so(cpu):
    array = np.arange(4, dtype=np.float32)
    array.flags.writeable = False
    buffer = cpu.from_dlpack(array[::2])
    assert buffer.read_only
    with refused("read-only import", plait.Errc.read_only):
        fill(buffer[1:], 0)
    assert not np.from_dlpack(buffer).flags.writeable
    assert np.from_dlpack(buffer, copy=True).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        buffer.__dlpack__()


def test_a_copy_is_made_only_on_request(cpu):
    buffer = filled(cpu, 1)
    assert np.from_dlpack(buffer, copy=False, device="cpu").ctypes.data == buffer.native()
    copy = np.from_dlpack(buffer[::2], copy=True)
    fill(buffer, 2).wait()
    assert copy.tolist() == [1] * (SIZE // 2)
    capsule = buffer.__dlpack__(max_version=(1, 0), copy=True)
    assert Managed.from_address(capsule_pointer(capsule, FRESH)).flags == 2


def test_any_device_gives_the_cpu_a_copy(device):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    buffer = device.buffer_from(values).T
    np.testing.assert_array_equal(np.from_dlpack(buffer, device="cpu"), values.T)
    if device.info.backend != "cpu":
        with pytest.raises(BufferError, match="takes a copy"):
            np.from_dlpack(buffer, device="cpu", copy=False)


@pytest.mark.parametrize(("backend", "device_type"), [("vulkan", 7), ("webgpu", 15)])
def test_devices_that_share_nothing_say_so(backend, device_type):
    device = opened(backend)
    buffer = filled(device, 1)
    assert buffer.__dlpack_device__()[0] == device_type
    with pytest.raises(BufferError, match=r"shares no memory.*numpy\(\)"):
        np.from_dlpack(buffer)
    with refused("shares no memory.*buffer_from", plait.Errc.unsupported):
        device.from_dlpack(np.zeros(1))
    with refused("shares no memory", plait.Errc.unsupported):
        device.lend(buffer)


@pytest.mark.parametrize(
    ("fields", "code", "text"),
    [
        ({"code": 5, "bits": 64}, "unsupported", "code 5 with 64 bits"),
        ({"lanes": 4}, "unsupported", "4 lanes"),
        ({"device_type": 2, "ordinal": 1}, "wrong_device", "cuda:1"),
        ({"device_type": 8}, "unsupported", "device type 8"),
        ({"device_type": 10}, "wrong_device", "the tensor is on rocm:0"),
        ({"byte_offset": 2}, "invalid_argument", "not aligned"),
        ({"data": None}, "invalid_argument", "null"),
        ({"shape": [1] * 9}, "invalid_argument", "9 axes"),
        ({"shape": [-1]}, "invalid_argument", "-1"),
        ({"shape": [3], "strides": [2**62]}, "invalid_argument", "larger than any memory"),
    ],
)
def test_a_tensor_that_is_refused_is_released(cpu, fields, code, text):
    tensor = Handmade(**{"shape": [2]} | fields)
    with refused(text, plait.Errc[code]):
        cpu.from_dlpack(tensor)
    assert eventually(lambda: len(tensor.deleted_on) == 1)


def test_other_mistakes_are_named(cpu):
    buffer = filled(cpu, 1)
    with pytest.raises(TypeError, match="not a list"):
        cpu.from_dlpack([1.0])
    with refused("DLPack 2", plait.Errc.unsupported):
        cpu.from_dlpack(Handmade([2], major=2))
    with refused("on cuda:0, but the device is cpu:0", plait.Errc.wrong_device):
        cpu.from_dlpack(Offer((2, 0), None))
    with refused("another device", plait.Errc.wrong_device):
        plait.Device("cpu").from_dlpack(buffer)
    with refused("another device", plait.Errc.wrong_device):
        plait.Device("cpu").lend(buffer)
    with pytest.raises(TypeError, match="from_dlpack"):
        cpu.lend(np.zeros(1))
    with refused("only None"):
        buffer.__dlpack__(stream=1)
    with pytest.raises(BufferError, match="only to the CPU"):
        buffer.__dlpack__(dl_device=(2, 0))
    with pytest.raises(BufferError, match="opaque"):
        buffer.reinterpret(plait.DType.opaque).__dlpack__()
    capsule = np.zeros(1).__dlpack__()
    cpu.from_dlpack(Offer(CPU, lambda **_: capsule))
    with refused("used_dltensor"):
        cpu.from_dlpack(Offer(CPU, lambda **_: capsule))


def test_an_array_lasts_until_its_work_has_finished(cpu):
    array = np.zeros(SIZE, np.float32)
    alive = weakref.ref(array)
    event = held_fill(cpu.from_dlpack(array), 1)
    del array
    assert alive() is not None
    event.signal(1)
    assert eventually(lambda: alive() is None)


def test_a_deleter_runs_once_and_on_none_of_plaits_threads(cpu):
    tensor = Handmade([16])
    held_fill(cpu.from_dlpack(tensor), 1).signal(1)
    assert eventually(lambda: tensor.deleted_on)
    cpu.synchronize()
    assert tensor.deleted_on == [threading.main_thread()]


def test_a_buffer_lasts_until_its_consumer_lets_go():
    device = plait.Device("cpu")
    array = np.from_dlpack(filled(device, 1))
    unused, taken = (filled(device, 2).__dlpack__(max_version=(1, 0)) for _ in range(2))
    device.synchronize()
    assert device.memory().active == 3 * array.nbytes
    assert distinct(array) == [1]
    address = capsule_pointer(taken, FRESH)
    rename_capsule(taken, USED)
    del array, unused, taken
    assert device.memory().active == 4 * SIZE
    # ctypes calls it without the GIL.
    thread = threading.Thread(target=Managed.from_address(address).deleter, args=[address])
    thread.start()
    thread.join()
    assert device.memory().active == 0


def test_python_exits_cleanly_while_memory_is_shared_and_in_use(run_python):
    script = """
import numpy as np
device = sharing.opened("cpu")
out = np.from_dlpack(sharing.filled(device, 1))
kept = device.from_dlpack(out)
event = sharing.held_fill(device.from_dlpack(np.zeros(4, "f4")), 1)
for _ in range(4):
    sharing.late_copy(kept, device.from_dlpack(np.zeros(64, "f4")), overlap=True)
"""
    (warning,) = run_python(PRELUDE + script).stderr.splitlines()
    assert "every handle to an event that a list waits for was dropped" in warning


def test_an_export_waits_for_writers_and_for_readers(cpu):
    source, target = filled(cpu, 1), filled(cpu, 0)
    late_copy(source, target, overlap=True)
    assert distinct(np.from_dlpack(target)) == [1]
    late_copy(source, target, overlap=True)
    np.from_dlpack(source)[:] = 2
    assert distinct(target.numpy()) == [1]


def test_an_export_waits_for_held_work_on_its_own_elements_alone(cpu):
    buffer = filled(cpu, 0)
    event = held_fill(buffer[::2], 1)
    assert distinct(np.from_dlpack(buffer[1::2])) == [0]
    threading.Timer(0.05, event.signal, [1]).start()
    assert distinct(np.from_dlpack(buffer[::2])) == [1]


def test_an_export_raises_the_error_of_its_writer():
    device = plait.Device("cpu")
    buffer = filled(device, 0)
    commands = device.commands()
    commands.host([(buffer, plait.Access.write)], lambda _: 1 / 0)
    commands.submit()
    with pytest.raises(plait.Error, match="division by zero"):
        np.from_dlpack(buffer)


@pytest.mark.parametrize("read_only", [False, True])
def test_overlapping_imports_are_ordered_as_one(cpu, read_only):
    array = np.zeros(2 * SIZE, np.float32)
    late_copy(filled(cpu, 1), cpu.from_dlpack(array[:SIZE]), overlap=True)
    view = array[SIZE + 1 : SIZE - 3 : -1]
    view.flags.writeable = not read_only
    assert cpu.from_dlpack(view).numpy().tolist() == [0, 0, 1, 1]


def test_a_buffer_that_comes_back_is_ordered_with_itself(cpu):
    buffer = filled(cpu, 0)
    back = cpu.from_dlpack(np.from_dlpack(buffer)[8::2])
    late_copy(filled(cpu, 1), buffer, overlap=True)
    assert distinct(back.numpy()) == [1]
    assert cpu.from_dlpack(buffer).native() == buffer.native()


def test_a_loan_waits_for_the_work_on_all_its_buffers(cpu):
    read, written = np.ones(SIZE, np.float32), np.zeros(SIZE, np.float32)
    source, target, other = cpu.from_dlpack(read), cpu.from_dlpack(written), filled(cpu, 0)
    late_copy(filled(cpu, 3), target, overlap=True)
    late_copy(source, other, overlap=True)
    with cpu.lend(source, target):
        read += written
    assert distinct(other.numpy()) == [1]
    assert distinct(source.numpy()) == [4]
