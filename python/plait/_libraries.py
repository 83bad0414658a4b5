"""What DLPack does not tell of the libraries that are known here. None of them is imported."""

import sys
from typing import Any, Protocol

from ._core import DType, Errc
from ._error import Error

_ARRAYS = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array"}
_CPU, _CUDA, _ROCM, _MANAGED = 1, 2, 10, 13  # DLPack's device types.
_PINNED = (3, 11)  # By CUDA, and by ROCm.
_BACKENDS = {_CUDA: "cuda", _MANAGED: "cuda", _ROCM: "rocm"}
_KINDS = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}
_NAMES = {
    each: "bool" if kind == "boolean" else _KINDS[kind] + each.name.removeprefix(kind)
    for each in DType
    if (kind := each.name.rstrip("0123456789")) != "opaque"
}


class Array(Protocol):
    """A Buffer, or an array of NumPy, PyTorch, CuPy, JAX or any other library with DLPack."""

    def __dlpack_device__(self) -> Any: ...  # noqa: ANN401


class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...


def kind_of(kind: type) -> str:
    """The library whose array the class is, "other" for an unknown one, or nothing."""
    for name, class_name in {**_ARRAYS, "numpy": "ndarray"}.items():
        if issubclass(kind, getattr(sys.modules.get(name), class_name, ())):
            return name
    return "other" if hasattr(kind, "__dlpack__") and hasattr(kind, "__dlpack_device__") else ""


def library_of(array: object) -> str:
    """Its name, or nothing. Raises for an array that DLPack would describe wrongly."""
    name = kind_of(type(array))
    if name == "torch" and sys.modules[name].Tensor.is_neg(array):
        raise Error(
            Errc.invalid_argument,
            "from_dlpack: the tensor is negated lazily, so its memory has the other sign; "
            "pass tensor.resolve_neg()",
        )
    return name if name in _ARRAYS else ""


def caller_is_torch() -> bool:
    """Whether PyTorch has called the method of the extension that is calling this."""
    caller = sys._getframe().f_back
    return caller is not None and caller.f_globals.get("__name__", "").partition(".")[0] == "torch"


def current_streams(ordinal: int, only: str) -> dict[int, object]:
    """This thread's GPU streams by their addresses, each with an object that keeps it alive."""
    streams: dict[int, object] = {}
    if only != "cupy" and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        # torch.cuda.current_stream takes as long as a launch.
        streams[torch._C._cuda_getCurrentRawStream(ordinal)] = None
    # Last, since PyTorch may be borrowing one of CuPy's, and never destroys its own.
    if only != "torch" and (cupy := sys.modules.get("cupy")):
        stream = cupy.cuda.get_current_stream(ordinal)
        streams[stream.ptr] = stream
    return streams


def torch_entries() -> tuple[object, ...]:
    torch = sys.modules["torch"]
    exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)
    # The public function only wraps the other, which takes a tuple in all versions with `exchange`.
    increment = torch._C._increment_version if exchange else torch.autograd.graph.increment_version
    forward = vars(torch.autograd.forward_ad)
    is_neg = torch.Tensor.is_neg
    return torch.empty_like, torch.is_grad_enabled, increment, is_neg, exchange, forward


def refuse_tangent(tensor: object) -> None:
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise Error(
            Errc.unsupported,
            "a tensor has a tangent, but Plait has no forward mode; "
            "pass tensor.detach() if that is meant",
        )


def is_on_host(array: Array) -> bool:
    return bool(array.__dlpack_device__()[0] in (_CPU, *_PINNED))


def _torch_device(device: str) -> str:
    """PyTorch for ROCm calls AMD's GPUs "cuda" too."""
    return "cpu" if device == "cpu:0" else device.replace("rocm", "cuda")


def _remedy(library: str, device: str, on_host: bool) -> str:
    backend, _, ordinal = device.partition(":")
    moves = {
        ("torch", "cpu"): "tensor.cpu()",
        ("torch", "cuda"): f'tensor.to("{device}")',
        ("torch", "rocm"): f'tensor.to("{_torch_device(device)}") with a PyTorch for ROCm',
        ("cupy", "cpu"): "array.get()",
        ("jax", "cpu"): 'jax.device_put(array, jax.devices("cpu")[0])',
        ("jax", "cuda"): f'jax.device_put(array, jax.devices("cuda")[{ordinal}])',
        ("jax", "rocm"): f'jax.device_put(array, jax.devices("rocm")[{ordinal}])',
    }
    fetch = {"torch": "tensor.cpu()", "cupy": "array.get()"}.get(library, "array")
    copy = f"device.buffer_from({'array' if on_host else fetch})"
    return moves.get((library, backend), copy)


def importable(array: Any, library: str, device: str, name: str) -> object:  # noqa: ANN401
    """The array, as from_dlpack takes it. Raises if it is not on the device."""
    kind, ordinal = array.__dlpack_device__()
    gpu = f"{_BACKENDS[kind]}:{ordinal}" if kind in _BACKENDS else None
    place = "cpu:0" if kind == _CPU else gpu
    backend = device.partition(":")[0]
    suits_any = kind in _PINNED or (kind == _MANAGED and backend == "cuda")
    if backend in ("cpu", "cuda", "rocm") and (place in (device, None) or suits_any):
        return array.detach() if library == "torch" else array
    on_host = kind in (_CPU, *_PINNED)
    raise Error(
        Errc.wrong_device,
        f"{f'{name!r}' if name else 'an argument'} is {type(array).__name__} on "
        f"{'the CPU' if on_host else place}, but the device is {device}; "
        f"pass {_remedy(library, device, on_host)}, which copies it",
    )


def own_dtype(dtype: Any) -> Any:  # noqa: ANN401
    """Plait's type for one of PyTorch's. The other libraries use NumPy's."""
    if not isinstance(dtype, getattr(sys.modules.get("torch"), "dtype", ())):
        return dtype
    for own, name in _NAMES.items():
        if str(dtype) == f"torch.{name}":
            return own
    raise Error(Errc.invalid_argument, f"a device cannot hold {dtype}")


def numpy_dtype(dtype: DType) -> object:
    if dtype == DType.bf16 and "ml_dtypes" not in sys.modules:
        raise Error(Errc.invalid_argument, "NumPy has no bf16; import ml_dtypes, or give `out`")
    return sys.modules["numpy"].dtype(_NAMES[dtype])


def torch_dtype(dtype: DType) -> Any:  # noqa: ANN401
    return getattr(sys.modules["torch"], _NAMES[dtype])


def new_array(library: str, shape: tuple[int, ...], element: Any, device: str) -> object:  # noqa: ANN401
    """`element` is a DType, or NumPy's dtype of records. NumPy gets only the latter."""
    module = sys.modules[library]
    if library == "numpy":
        return module.empty(shape, element)
    if not isinstance(element, DType):
        raise Error(
            Errc.invalid_argument,
            f"the result has fields of several types, which no array of {library} can hold; "
            "give `out` a Buffer",
        )
    if library == "torch":
        return module.empty(shape, dtype=torch_dtype(element), device=_torch_device(device))
    with module.cuda.Device(int(device.partition(":")[2])):
        return module.empty(shape, _NAMES[element])


def to_jax(buffer: Array) -> object:
    return sys.modules["jax"].dlpack.from_dlpack(buffer)
