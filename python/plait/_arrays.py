"""Between NumPy's arrays and buffers' bytes. The compiled module imports this on first use."""

import contextlib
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
_INTEGERS = (int, np.integer, np.bool_)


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


def _all_numbers(objects: Array) -> bool:
    return all(isinstance(each, (*_INTEGERS, float, np.floating)) for each in objects.flat)


def _unboxed(numbers: Array, dtype: DType) -> Array:
    """Python's numbers as the widest type of the kind of `dtype`."""
    floating = dtype == DType.bf16 or _STORED[dtype].kind == "f"
    wide = np.empty(numbers.shape, "f8" if floating else "u8" if dtype == DType.u64 else "i8")
    for at, number in np.ndenumerate(numbers):
        try:
            wide[at] = number if floating else int(number)
            fits = floating or int(number) == number
        except (OverflowError, ValueError):
            fits = False
        if not fits:
            raise _refusal(f"the value {number} does not fit {dtype.name}")
    return wide


def _numbers(values: Array, dtype: DType) -> Array:
    """Converts as a kernel's arguments do: floats may round, and nothing else may change."""
    if values.dtype.name == "bfloat16":
        values = _from_bf16(values.view(np.uint16))
    if values.dtype.kind == "O" and _all_numbers(values):
        values = _unboxed(values, dtype)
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


def _has_own_type(values: object) -> bool:
    """False for Python's numbers, and for a sequence that has any."""
    if isinstance(values, list | tuple | range):
        return len(values) != 0 and all(map(_has_own_type, values))
    return isinstance(values, np.generic) or not isinstance(values, int | float)


def _as_array(values: Any) -> Array:  # noqa: ANN401
    """To NumPy, `bytes` is one string, and integers that have no common type are floats."""
    array = np.asarray(memoryview(values) if isinstance(values, bytes) else values)
    promoted = isinstance(values, list | tuple | range) and array.dtype == np.float64
    if promoted and (np.isfinite(array) & (np.abs(array) >= 2**53)).any():
        return np.array(values, object)
    return array


def _default_type(values: object, array: Array) -> DType | np.dtype[Any]:
    kind = array.dtype.kind
    if kind == "O" and _all_numbers(array):
        kind = "i" if all(isinstance(each, _INTEGERS) for each in array.flat) else "f"
        if _has_own_type(values) and isinstance(values, list | tuple):
            return np.asarray(values).dtype
    if kind not in "iuf" or _has_own_type(values):
        return array.dtype
    return DType.f32 if kind == "f" else DType.i32


def _boxed(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The same fields, but of objects, so that NumPy converts nothing."""
    if dtype.names is None:
        return np.dtype(object)
    return np.dtype([(name, _boxed(dtype[name].base), dtype[name].shape) for name in dtype.names])


def _records(values: Any, dtype: np.dtype[Any]) -> Array:  # noqa: ANN401
    """Tuples, or records with as many fields, as `dtype`. Each field converts as numbers do."""
    if isinstance(values, np.ndarray | np.void | Buffer):
        values = np.asarray(values)
        if values.dtype in (dtype, _stored(DType.opaque, dtype.itemsize)):
            return np.asarray(values).view(dtype)
    given = np.array(values, _boxed(dtype))
    records = np.zeros(given.shape, dtype)
    for name in dtype.names or ():
        field = dtype[name].base
        own = _OWN.get(field.newbyteorder("="))
        if field.names:
            records[name] = _records(given[name], field)
        else:
            records[name] = _numbers(given[name], own) if own else given[name]
    return records


def _opaque(array: Array) -> Array | None:
    """Records in the host's byte order, or bytes. The bits of other numbers are seldom meant."""
    if array.dtype.hasobject or (array.dtype.kind not in "VS" and array.dtype != np.uint8):
        return None
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def packed(values: ArrayLike, dtype: DType, size: int, shape: tuple[int, ...] = ()) -> Array:
    """The bytes of a dense buffer of this type and shape that holds the values."""
    given = _as_array(values)
    array = _opaque(given) if dtype == DType.opaque else _numbers(given, dtype)
    if array is None or array.itemsize != size:
        raise _refusal(f"values of type {given.dtype} are no records of {size} bytes")
    if array.shape != shape:
        try:
            # As in NumPy's assignments, the values may have more leading axes of extent 1.
            array = np.broadcast_to(array, (1,) * (array.ndim - len(shape)) + shape)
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
    if dtype is not None and not isinstance(dtype, DType | str) and np.dtype(dtype).names:
        values = _records(values, np.dtype(dtype))
    array = _as_array(values)
    own, size = element(_default_type(values, array) if dtype is None else dtype)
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
            lanes = _numbers(_as_array(value), parameter.dtype)
        except (Error, ValueError) as error:
            raise _refusal(f"{name} cannot take this {kind}: {error}") from None
        if lanes.nbytes != parameter.size:
            wanted = parameter.size // lanes.itemsize
            raise _refusal(f"{name} takes {wanted} of {parameter.dtype.name}, not {lanes.size}")
        return lanes.tobytes()
    if isinstance(value, np.generic | np.ndarray):
        if (record := _opaque(np.asarray(value))) is not None:
            return record.tobytes()
        kind += f" of {value.dtype}"
    else:
        with contextlib.suppress(TypeError):
            return memoryview(value).tobytes()
    raise _refusal(
        f"{name} cannot take a {kind}; a struct is a NumPy record, a ctypes structure or bytes"
    )
