"""PyTorch's products and distances on a GPU."""

import torch
from timing import back_to_back

TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def uniform(dtype: str, *shape: int) -> torch.Tensor:
    """Like plait_bench's numbers, since a GPU's clock depends on the bits that it multiplies."""
    if not torch.cuda.is_available():
        raise ImportError("PyTorch has no GPU")
    return torch.empty(shape, device="cuda", dtype=TYPES[dtype]).uniform_(-2, 2)


def dot() -> float:
    a, b = uniform("f32", 1 << 28), uniform("f32", 1 << 28)
    return float(back_to_back(lambda: a @ b, torch.cuda.synchronize))


def against_query(dtype: str, cosine: bool) -> float:
    rows, query = uniform(dtype, 65536, 4096), uniform(dtype, 4096)

    def call() -> torch.Tensor:
        return torch.cosine_similarity(rows, query[None]) if cosine else rows @ query

    return float(back_to_back(call, torch.cuda.synchronize))


def matmul(dtype: str) -> float:
    a, b = uniform(dtype, 4096, 4096), uniform(dtype, 4096, 4096)
    return float(back_to_back(lambda: a @ b, torch.cuda.synchronize))
