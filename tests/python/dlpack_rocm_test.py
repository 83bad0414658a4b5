"""DLPack on ROCm. A second device of Plait's stands for the other library."""

import numpy as np
import plait
import pytest
from plait import ops

from checks import refused
from sharing import SIZE, distinct, fill, filled, late_copy, opened

ROCM, CUDA = 10, 2


@pytest.fixture
def rocm():
    return opened("rocm")


class Foreign:
    """A buffer, as another library's array."""

    def __init__(self, buffer, kind=ROCM):
        self.buffer, self.kind = buffer, kind

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, **keywords):
        return self.buffer.__dlpack__(**keywords)


def test_a_buffer_is_of_the_type_for_rocm(rocm):
    assert filled(rocm, 0).__dlpack_device__() == (ROCM, 0)


def test_an_import_shares_memory_and_follows_its_producer(rocm):
    other = plait.Device("rocm")
    for value in (1, 2):
        theirs = filled(rocm, 0)
        late_copy(filled(rocm, value), theirs, overlap=True)
        own = other.from_dlpack(Foreign(theirs))
        assert own.native() == theirs.native()
        assert distinct(own.numpy()) == [value]
        fill(own, 5).wait()
        assert distinct(theirs.numpy()) == [5]


def test_an_array_is_an_argument(rocm):
    out = filled(rocm, 0)
    ops.add(rocm, Foreign(filled(plait.Device("rocm"), 3)), 4, out=out)
    assert np.array_equal(out.numpy(), np.full(SIZE, 7))


@pytest.mark.parametrize("stream", [None, 0])
def test_the_default_stream_has_the_numbers_that_dlpack_gives_it(rocm, stream):
    buffer = filled(rocm, 1)
    with rocm.lend(buffer, stream=stream):
        assert "dltensor" in repr(buffer.__dlpack__(stream=stream))
    assert distinct(buffer.numpy()) == [1]


def test_another_kind_of_device_is_named(rocm):
    with refused("the tensor is on cuda:0, but the device is rocm:0", plait.Errc.wrong_device):
        rocm.from_dlpack(Foreign(filled(rocm, 0), CUDA))
    with refused("the tensor is on rocm:0, but the device is cpu:0", plait.Errc.wrong_device):
        opened("cpu").from_dlpack(Foreign(filled(rocm, 0)))
