"""PyTorch's element-wise operations, reductions and norms on a GPU."""

import torch
from timing import back_to_back


def measure(name: str) -> float:
    if not torch.cuda.is_available():
        raise ImportError("PyTorch has no GPU")
    a, b, c = (torch.randn(1 << 28, device="cuda") for _ in range(3))
    rows, w = a.view(-1, 4096), torch.randn(4096, device="cuda")
    calls = {
        "add": lambda: torch.add(a, b, out=c),
        "sum": a.sum,
        "prefix sum": lambda: torch.cumsum(a, 0, out=c),
        "softmax": lambda: rows.softmax(-1),
        "layer norm": lambda: torch.layer_norm(rows, (4096,), w, w),
        "transposing copy": lambda: c.view(16384, -1).copy_(a.view(16384, -1).T),
    }
    return float(back_to_back(calls[name], torch.cuda.synchronize))
