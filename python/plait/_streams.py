"""Finds the object behind a CUDA stream, of which DLPack gives only the address."""

import sys


def owner_of(address: int) -> object | None:
    """What keeps the stream alive, if it is the current one of a library that is known here."""
    streams: dict[int, object] = {}
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        stream = torch.cuda.current_stream()
        streams[stream.cuda_stream] = stream
    # Last, since PyTorch may be borrowing one of CuPy's, and never destroys its own.
    if cupy := sys.modules.get("cupy"):
        stream = cupy.cuda.get_current_stream()
        streams[stream.ptr] = stream
    return streams.get(address)
