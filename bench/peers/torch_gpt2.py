"""One token of GPT-2 124M in plain PyTorch, which is faster than through Transformers."""

import os
from collections.abc import Callable

import torch
from timing import median
from torch.nn import functional

WIDTH, HEADS, LAYERS, CACHED = 768, 12, 12, 128
SHAPES = [(3 * WIDTH, WIDTH), (WIDTH, WIDTH), (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]


def step(device: str, dtype: torch.dtype, by_input: bool) -> Callable[[], torch.Tensor]:
    """With `by_input` the matrices lie as in a checkpoint, and otherwise as in nn.Linear."""

    def random(*shape: int) -> torch.Tensor:
        return torch.empty(shape, device=device, dtype=dtype).uniform_(-0.04, 0.04)

    def linear(outputs: int, inputs: int) -> tuple[torch.Tensor, torch.Tensor]:
        return random(inputs, outputs).T if by_input else random(outputs, inputs), random(outputs)

    def norm(x: torch.Tensor) -> torch.Tensor:
        return torch.layer_norm(x, (WIDTH,), gain, shift)

    def run() -> torch.Tensor:
        x = functional.embedding(token, table) + functional.embedding(position, places)
        for (qkv, mix, expand, contract), history in zip(blocks, histories, strict=True):
            new = functional.linear(norm(x), *qkv).view(3, 1, HEADS, 1, -1)
            history[:, :, :, CACHED:] = new[1:]
            y = functional.scaled_dot_product_attention(new[0], history[0], history[1])
            x = x + functional.linear(y.view(1, WIDTH), *mix)
            y = functional.gelu(functional.linear(norm(x), *expand), approximate="tanh")
            x = x + functional.linear(y, *contract)
        return functional.linear(norm(x), table).argmax()

    table, places = random(50257, WIDTH), random(1024, WIDTH)
    gain, shift = 1 + random(WIDTH), random(WIDTH)
    blocks = [[linear(*shape) for shape in SHAPES] for _ in range(LAYERS)]
    histories = random(LAYERS, 2, 1, HEADS, CACHED + 1, WIDTH // HEADS)
    token, position = torch.tensor([[11], [CACHED]], device=device)
    return run


def replayed(run: Callable[[], torch.Tensor]) -> float:
    with torch.cuda.stream(torch.cuda.Stream()):
        run()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    return median(lambda: (graph.replay(), torch.cuda.synchronize()))


def on_gpu(dtype: torch.dtype) -> float:
    if not torch.cuda.is_available():
        raise ImportError("PyTorch has no GPU")
    with torch.inference_mode():
        return min(replayed(step("cuda", dtype, by_input)) for by_input in (False, True))


def compiled_on_gpu(dtype: torch.dtype) -> float:
    if not torch.cuda.is_available():
        raise ImportError("PyTorch has no GPU")
    with torch.inference_mode():
        return replayed(torch.compile(step("cuda", dtype, by_input=False), fullgraph=True))


def on_cpu() -> float:
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    with torch.inference_mode():
        return min(median(step("cpu", torch.float32, by_input)) for by_input in (False, True))
