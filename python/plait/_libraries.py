"""What DLPack does not tell of the libraries that are known here. None of them is imported."""

import sys

from ._core import Errc
from ._error import Error

_ARRAYS = {"torch": "Tensor", "cupy": "ndarray", "jax": "Array"}


def library_of(array: object) -> str:
    """Its name, or nothing. Raises for an array that DLPack would describe wrongly."""
    for name, class_name in _ARRAYS.items():
        if not isinstance(array, getattr(sys.modules.get(name), class_name, ())):
            continue
        if name == "torch" and sys.modules[name].Tensor.is_neg(array):
            raise Error(
                Errc.invalid_argument,
                "from_dlpack: the tensor is negated lazily, so its memory has the other sign; "
                "pass tensor.resolve_neg()",
            )
        return name
    return ""


def caller_is_torch() -> bool:
    """Whether PyTorch has called the method of the extension that is calling this."""
    caller = sys._getframe().f_back
    return caller is not None and caller.f_globals.get("__name__", "").partition(".")[0] == "torch"


def current_streams(ordinal: int, only: str) -> dict[int, object]:
    """This thread's CUDA streams by their addresses, each with an object that keeps it alive."""
    streams: dict[int, object] = {}
    if only != "cupy" and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        stream = torch.cuda.current_stream(ordinal)
        streams[stream.cuda_stream] = stream
    # Last, since PyTorch may be borrowing one of CuPy's, and never destroys its own.
    if only != "torch" and (cupy := sys.modules.get("cupy")):
        stream = cupy.cuda.get_current_stream(ordinal)
        streams[stream.ptr] = stream
    return streams
