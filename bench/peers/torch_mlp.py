"""Four 64-wide f16 layers over a batch, as PyTorch calls. The inputs are there beforehand."""

import torch
from timing import median


def milliseconds(batch: int) -> float:
    if not torch.cuda.is_available():
        raise ImportError("PyTorch has no GPU")
    inputs = torch.randn(batch, 64, device="cuda", dtype=torch.half)
    layers = [torch.nn.Linear(64, 64, device="cuda", dtype=torch.half) for _ in range(4)]

    def plain(x: torch.Tensor, layer: torch.nn.Linear) -> torch.Tensor:
        return torch.relu_(layer(x))

    def fused(x: torch.Tensor, layer: torch.nn.Linear) -> torch.Tensor:
        return torch._addmm_activation(layer.bias, x, layer.weight.T)

    def frame(fuse: bool) -> None:
        x = inputs
        for layer in layers[:-1]:
            x = fused(x, layer) if fuse else plain(x, layer)
        layers[-1](x)
        torch.cuda.synchronize()

    with torch.inference_mode():
        return float(min(median(lambda: frame(False)), median(lambda: frame(True))) / 1000)
