"""Between NumPy's arrays and buffers' bytes. The compiled module imports this on first use."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._core import Buffer, DType, Errc, Parameter
from ._error import Error

Array = NDArray[Any]

# NumPy has no bfloat16, so its bits are held as integers.
_STORED: dict[DType, np.dtype[Any]] = {
    DType.boolean: np.dtype(np.bool_),
    DType.i8: np.dtype(np.int8),
    DType.u8: np.dtype(np.uint8),
    DType.i16: np.dtype(np.int16),
    DType.u16: np.dtype(np.uint16),
    DType.i32: np.dtype(np.int32),
    DType.u32: np.dtype(np.uint32),
    DType.i64: np.dtype(np.int64),
    DType.u64: np.dtype(np.uint64),
    DType.f16: np.dtype(np.float16),
    DType.bf16: np.dtype(np.uint16),
    DType.f32: np.dtype(np.float32),
    DType.f64: np.dtype(np.float64),
}
_OWN = {stored: own for own, stored in _STORED.items() if own != DType.bf16}
_DEFAULTS = {"f": DType.f32, "i": DType.i32}


def _refusal(message: str) -> Error:
    return Error(Errc.invalid_argument, message)


def _stored(dtype: DType, size: int) -> np.dtype[Any]:
    return np.dtype((np.void, size)) if dtype == DType.opaque else _STORED[dtype]


def element(dtype: DType | DTypeLike) -> tuple[DType, int]:
    """The type and the size. Plait's names come first: to NumPy, "i8" has 64 bits."""
    if isinstance(dtype, str) and dtype in DType.__members__:
        dtype = DType[dtype]
    if isinstance(dtype, DType):
        return dtype, _stored(dtype, 1).itemsize
    given = np.dtype(dtype)
    if own := _OWN.get(given.base.newbyteorder("=")):
        if not given.shape:
            return own, given.itemsize
    elif given.name == "bfloat16":  # From ml_dtypes.
        return DType.bf16, 2
    if given.kind != "V" or given.hasobject:
        raise _refusal(f"a device cannot hold {given}")
    return DType.opaque, given.itemsize


def _to_bf16(values: Array) -> Array:
    bits = values.astype(np.float32).view(np.uint32)
    rounded = (bits + (0x7FFF + (bits >> 16 & 1))) >> 16
    return np.where(np.isnan(values), bits >> 16 | 0x40, rounded).astype(np.uint16)


def _from_bf16(bits: Array) -> Array:
    wide = bits.astype(np.uint32)
    wide <<= 16
    return wide.view(np.float32)


def _numbers(values: Array, dtype: DType) -> Array:
    """Converts as a kernel's arguments do: floats may round, and nothing else may change."""
    if values.dtype.name == "bfloat16":
        values = _from_bf16(values.view(np.uint16))
    if values.dtype.kind not in "biuf":
        raise _refusal(f"values of type {values.dtype} do not convert to {dtype.name}")
    if dtype != DType.bf16 and np.can_cast(values.dtype, _STORED[dtype]):
        return values.astype(_STORED[dtype], copy=False)
    with np.errstate(all="ignore"):
        stored = _to_bf16(values) if dtype == DType.bf16 else values.astype(_STORED[dtype])
        result = _from_bf16(stored) if dtype == DType.bf16 else stored
        wrong = (
            np.isinf(result) & ~np.isinf(values) if result.dtype.kind == "f" else result != values
        )
    if wrong.any():
        raise _refusal(f"the value {values[wrong].flat[0]} does not fit {dtype.name}")
    return stored


def _as_array(values: Any) -> Array:  # noqa: ANN401
    """To NumPy, `bytes` is one string."""
    return np.asarray(memoryview(values) if isinstance(values, bytes) else values)


def packed(values: ArrayLike, dtype: DType, size: int, shape: tuple[int, ...] = ()) -> Array:
    """The bytes of a dense buffer of this type and shape that holds the values."""
    array = _as_array(values)
    if dtype != DType.opaque:
        array = _numbers(array, dtype)
    elif array.dtype.hasobject or array.itemsize != size:
        raise _refusal(f"values of type {array.dtype} are no records of {size} bytes")
    if array.shape != shape:
        try:
            array = np.broadcast_to(array, shape)
        except ValueError:
            raise _refusal(f"values of shape {array.shape} do not broadcast to {shape}") from None
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def contents(values: ArrayLike, buffer: Buffer) -> Array:
    return packed(values, buffer.dtype, buffer.element_bytes, buffer.shape)


def describe(
    values: ArrayLike, dtype: DType | DTypeLike | None
) -> tuple[DType, int, tuple[int, ...], Array]:
    """The type, element size, shape and bytes of a new buffer for the values."""
    if dtype is None and isinstance(values, Buffer):
        dtype = values.dtype if values.dtype != DType.opaque else None
    if isinstance(dtype, np.dtype) and dtype.names:
        values = np.asarray(values, dtype)
    array = _as_array(values)
    if dtype is None:
        untyped = type(values) in (list, tuple, range, int, float)
        dtype = _DEFAULTS.get(array.dtype.kind, array.dtype) if untyped else array.dtype
    own, size = element(dtype)
    return own, size, array.shape, packed(array, own, size, array.shape)


def read(buffer: Buffer) -> Array:
    dtype = buffer.dtype
    array = np.empty(buffer.shape, _stored(dtype, buffer.element_bytes))
    buffer.read_bytes(array.reshape(-1).view(np.uint8))
    return _from_bf16(array) if dtype == DType.bf16 else array


def as_array(buffer: Buffer, dtype: DTypeLike | None, copy: bool | None) -> Array:
    if copy is False:
        raise ValueError("reading a plait.Buffer copies it; map() does not")
    return np.asarray(read(buffer), dtype)


def mapped(memory: memoryview, buffer: Buffer) -> Array:
    return np.frombuffer(memory, _stored(buffer.dtype, buffer.element_bytes)).reshape(buffer.shape)


def uniform(value: Any, parameter: Parameter | None) -> bytes | float:  # noqa: ANN401
    """A kernel's argument that is no buffer and none of Python's numbers, as a number or bytes."""
    name = f"parameter '{parameter.name}'" if parameter else "the parameter"
    kind = type(value).__name__
    if parameter and parameter.access is not None:
        raise _refusal(f"{name} takes a Buffer, not {kind}; device.buffer_from makes one")
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    scalar = isinstance(value, np.generic | np.ndarray) and value.size == 1
    if scalar and (value.dtype.kind in "biuf" or value.dtype.name == "bfloat16"):
        return int(value.item()) if value.dtype.kind in "biu" else float(value.item())
    if parameter and parameter.dtype != DType.opaque:
        try:
            lanes = _numbers(np.asarray(value), parameter.dtype)
        except (Error, ValueError) as error:
            raise _refusal(f"{name} cannot take this {kind}: {error}") from None
        if lanes.nbytes != parameter.size:
            wanted = parameter.size // lanes.itemsize
            raise _refusal(f"{name} takes {wanted} of {parameter.dtype.name}, not {lanes.size}")
        return lanes.tobytes()
    try:
        memory = memoryview(value)
    except TypeError:
        raise _refusal(
            f"{name} cannot take a {kind}; a struct is a NumPy record, a ctypes structure or bytes"
        ) from None
    return memory.tobytes()
