"""The example of a PyTorch operation, against PyTorch's own arithmetic."""

import runpy
from pathlib import Path

import pytest

from sharing import opened

torch = pytest.importorskip("torch")
example = runpy.run_path(str(Path(__file__).parents[2] / "examples/torch_op/snake.py"))
snake = example["snake"]


@pytest.fixture(params=["cpu", "cuda"])
def place(request):
    opened(request.param)
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    torch.manual_seed(1)
    return request.param


def plain(x, a):
    return x + torch.sin(a * x) ** 2 / a


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (33, 65)], ids=str)
def test_values_and_gradients_match(place, shape):
    x = torch.randn(shape, device=place).t().requires_grad_()
    weights = torch.randn_like(x)
    ours, theirs = snake(x, 1.5), plain(x, 1.5)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours, x, weights), torch.autograd.grad(theirs, x, weights)
    )


def test_pytorch_accepts_its_registration(place):
    results = torch.library.opcheck(
        snake, (torch.randn(5, 3, device=place, requires_grad=True), 2.0)
    )
    assert set(results.values()) == {"SUCCESS"}


def test_it_takes_its_place_among_pytorchs_work(place):
    start = torch.randn(1 << 22, device=place)
    expected = plain(plain(start + 1, 2.0) + 1, 2.0)
    side = torch.cuda.Stream() if place == "cuda" else None
    for _ in range(2):
        if side:
            torch.cuda.synchronize()
        with torch.cuda.stream(side):
            x = start.clone()
            for _ in range(2):
                if side:
                    torch.cuda._sleep(50_000_000)
                x += 1
                y = snake(x, 2.0)
                x.zero_()
                x = y.clone()
            torch.testing.assert_close(x, expected, atol=1e-4, rtol=1e-4)


def test_a_network_learns_through_it(place):
    before, after = example["fit"](place)
    assert after < before / 20
