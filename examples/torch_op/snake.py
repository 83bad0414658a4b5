#!/usr/bin/env python3
"""A Slang kernel as a PyTorch operation with autograd, for CPU and CUDA tensors.

Run it to fit a curve with a small network that has the operation as its activation.
"""

import functools
from pathlib import Path

import plait
import torch


@functools.cache
def load(place: torch.device) -> tuple[plait.Device, dict[str, plait.Kernel]]:
    device = plait.Device(str(place))
    library = device.load(Path(__file__).with_name("snake.slang"))
    return device, {name: library.kernel(name) for name in ("forward", "backward")}


def elementwise(name: str, *inputs: torch.Tensor, a: float) -> torch.Tensor:
    out = inputs[0].new_empty(inputs[0].shape)
    device, kernels = load(out.device)
    buffers = [device.from_dlpack(x.detach().contiguous().view(-1)) for x in (*inputs, out)]
    with device.commands() as commands:
        commands.dispatch(kernels[name], plait.threads(out.numel()), *buffers, a=a)
    return out


def forward(x: torch.Tensor, a: float) -> torch.Tensor:
    return elementwise("forward", x, a=a)


def backward(x: torch.Tensor, y_grad: torch.Tensor, a: float) -> torch.Tensor:
    return elementwise("backward", x, y_grad, a=a)


def remember(
    ctx: torch.autograd.function.FunctionCtx,
    inputs: tuple[torch.Tensor, float],
    output: torch.Tensor,
) -> None:
    x, ctx.a = inputs
    ctx.save_for_backward(x)


# Both are operations, with shapes for tracing, so that torch.compile can take them.
snake = torch.library.custom_op("plait_example::snake", forward, mutates_args=())
snake_grad = torch.library.custom_op("plait_example::snake_grad", backward, mutates_args=())
snake.register_fake(lambda x, a: x.new_empty(x.shape))
snake_grad.register_fake(lambda x, y_grad, a: x.new_empty(x.shape))
snake.register_autograd(
    lambda ctx, y_grad: (snake_grad(*ctx.saved_tensors, y_grad, ctx.a), None),
    setup_context=remember,
)


def fit(place: str) -> tuple[float, float]:
    """The loss before and after."""
    torch.manual_seed(0)
    x = torch.linspace(-3, 3, 256, device=place)[:, None]
    first, second = torch.nn.Linear(1, 32, device=place), torch.nn.Linear(32, 1, device=place)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02)
    losses = []
    for _ in range(300):
        loss = torch.nn.functional.mse_loss(second(snake(first(x), 2.0)), torch.sin(3 * x))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.detach())
    return losses[0].item(), losses[-1].item()


if __name__ == "__main__":
    for place in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
        print("{}: the loss fell from {:.3g} to {:.3g}".format(place, *fit(place)))
