"""Differentiable tensors, and functions in PyTorch's autograd and as its operations."""

import dataclasses
import functools
import runpy
from pathlib import Path

import numpy as np
import plait
import pytest
from numpy.testing import assert_allclose

from checks import refused
from sharing import opened

HERE = Path(__file__).parent
IMAGE = np.arange(12, dtype=np.float32).reshape(3, 4)
UPSTREAM = IMAGE[::-1] - 5
GRADIENT = UPSTREAM * np.roll(IMAGE, -1, 1) + np.roll(UPSTREAM * IMAGE, 1, 1)


def test_a_functions_tensor_gets_its_gradient(device):
    pairs = device.load(HERE / "gradients.slang").function("pairs")
    arguments = plait.Indices(IMAGE.shape), device.buffer_from(IMAGE), 2.0
    _, of_image, of_gain = pairs.gradients(
        arguments, [device.buffer_from(UPSTREAM)], wanted=[False, True, True]
    )
    assert_allclose(of_image.numpy(), 2 * GRADIENT)
    assert of_gain.item() == (UPSTREAM * IMAGE * np.roll(IMAGE, -1, 1)).sum()


def test_a_whole_kernel_is_differentiated(best):
    library = best.load(HERE / "gradients.slang")
    x = {"values": best.buffer_from(IMAGE), "gradient": best.buffer("f32", IMAGE.shape)}
    y = {"values": best.buffer("f32", IMAGE.shape), "gradient": best.buffer_from(UPSTREAM)}
    library.kernel("forward")(plait.threads(4, 3), x, y)
    assert_allclose(y["values"].numpy(), IMAGE * np.roll(IMAGE, -1, 1))
    library.kernel("backward")(plait.threads(4, 3), x, y)
    assert_allclose(x["gradient"].numpy(), GRADIENT)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"])
def place(request, torch):
    opened(request.param)
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    torch.manual_seed(1)
    return request.param


@functools.cache
def function(place, name, source="functions.slang"):
    return opened(place).load(HERE / source).function(name)


@functools.cache
def operation(name, source="functions.slang", **options):
    plain = name.partition("<")[0]
    return plait.torch_op(f"plait_test::{plain}", function("cpu", name, source), **options)


@pytest.mark.parametrize(("first", "second"), [((5,), (5,)), ((3, 1, 2), (4, 1)), ((2, 3), ())])
def test_gradcheck_passes(torch, place, first, second):
    x = torch.randn(first, dtype=torch.float64, device=place, requires_grad=True)
    a = (torch.rand(second, dtype=torch.float64, device=place) + 1).requires_grad_()
    assert torch.autograd.gradcheck(function(place, "snake<double>"), (x, a))


def test_gradcheck_passes_through_a_tensor(torch, place):
    where = torch.tensor([0.25, 2.5, 2.75], dtype=torch.float64, device=place, requires_grad=True)
    table = torch.randn(4, dtype=torch.float64, device=place, requires_grad=True)
    sample = function(place, "sample", "gradients.slang")
    assert torch.autograd.gradcheck(sample, (where, table), nondet_tol=1e-12)


def test_autograd_takes_several_results_and_skips_no_diff(torch, place):
    springs = torch.tensor([[1.0, 5.0, 1.0]], device=place, requires_grad=True)
    energy, middle, sign = function(place, "stretch")(springs)
    assert not sign.requires_grad
    energy.sum().backward()
    assert springs.grad.tolist() == [[-6, 6, 0]] and middle.tolist() == [3]

    x, t = (torch.full([2], 3.0, device=place, requires_grad=True) for _ in range(2))
    function(place, "blend")(x, 2.0, t).sum().backward()
    assert x.grad.tolist() == [7, 7] and t.grad is None


def test_a_gradient_is_never_dropped_silently(torch, place):
    x = torch.ones(2, device=place, requires_grad=True)
    blend = function(place, "blend")
    with refused(r"not \[Differentiable\]"):
        function(place, "space::twice")(x)
    with refused("has `out`"):
        blend(x, x, 1, out=torch.empty_like(x))
    with refused("requires a gradient"):
        blend(x.detach(), 1, 1, out=x)
    with refused("second derivatives", plait.Errc.unsupported):
        torch.autograd.grad(blend(x, x, 1).sum(), x, create_graph=True)
    y = torch.ones_like(x)
    result = blend(x, y, 1)
    y += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_tensor_that_cannot_get_its_gradient_is_refused(torch):
    x, other = (torch.ones(2, requires_grad=True) for _ in range(2))
    for name in ("weighted", "on_line"):
        for call in (function("cpu", name), operation(name)):
            with refused("DiffTensor"):
                call(x, other)
            assert torch.autograd.grad(call(x, other.detach()).sum(), x)[0].tolist() == [1, 1]
    for first in (x, x.detach()):
        with refused("requires.* grad"):
            function("cpu", "on_line")(first, {"slope": other[0], "offset": 0})


def test_a_tangent_is_refused(torch):
    blend, x = function("cpu", "blend"), torch.ones(2)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(x, x)
        with refused("no forward mode", plait.Errc.unsupported):
            blend(dual, 2, 1)
        with refused("no forward mode", plait.Errc.unsupported):
            plait.ops.negate(opened("cpu"), dual)
        with refused("no forward mode", plait.Errc.unsupported):
            operation("blend", values=("t",))(dual, x, 1.0)
        assert blend(dual.detach(), 2, 1).tolist() == [3, 3]


def test_the_backward_pass_has_the_values_of_the_call(torch):
    x = torch.ones(2, requires_grad=True)
    members = {"slope": 2.0, "offset": 0.0}
    instance = dataclasses.make_dataclass("Line", members)(**members)
    records = np.array([(2, 0)], [(name, "f4") for name in members])
    slope = torch.tensor(2.0)
    lines = members, instance, records, records[0], {"slope": slope, "offset": 0}
    total = sum(function("cpu", "on_line")(x, line).sum() for line in lines)
    members["slope"] = instance.slope = records["slope"] = slope[...] = 5
    total.backward()
    assert x.grad.tolist() == [10, 10]


def test_pytorch_accepts_an_operation(torch, place):
    x = torch.randn(5, 3, device=place, requires_grad=True)
    y = torch.randn(3, device=place, requires_grad=True)
    results = torch.library.opcheck(operation("blend", values=("t",)), (x, y, 2.0))
    assert set(results.values()) == {"SUCCESS"}


def test_torch_compile_traces_operations_without_a_break(torch, place):
    pairs = operation("pairs", "gradients.slang", values=("gain",), indices=("at",))
    blend = operation("blend", values=("t",))

    def ours(x):
        return blend(pairs(x.shape, x, 2.0), x, 0.5).sum()

    def theirs(x):
        product = 2 * x * x.roll(-1, 1)
        return (product * x * 0.5 + product).sum()

    x = torch.randn(6, 7, device=place, requires_grad=True)
    result = torch.compile(ours, fullgraph=True, backend="aot_eager")(x)
    torch.testing.assert_close(result, theirs(x))
    torch.testing.assert_close(torch.autograd.grad(result, x), torch.autograd.grad(theirs(x), x))


def test_what_cannot_be_an_operation_is_refused(torch):
    with refused("it changes 'x'"):
        operation("advance")
    with refused("no parameter 'u'"):
        operation("clip", values=("u",))


@functools.cache
def example(path):
    return runpy.run_path(str(HERE.parents[1] / "examples" / path))


def test_the_example_of_an_operation_agrees_with_pytorch(torch, place):
    x = torch.randn(33, 65, device=place).t().requires_grad_()
    ours, theirs = example("torch_op/snake.py")["snake"](x, 1.5), x + torch.sin(1.5 * x) ** 2 / 1.5
    torch.testing.assert_close(ours, theirs)
    weights = torch.randn_like(x)
    torch.testing.assert_close(
        torch.autograd.grad(ours, x, weights), torch.autograd.grad(theirs, x, weights)
    )


def test_the_example_of_a_model_learns(torch, place):
    losses = example("splats/splats.py")["fit"](place, steps=60)
    assert losses[-1] < losses[0] / 5


def test_the_manuals_example_gives_a_gradient(torch):
    text = (HERE.parents[1] / "docs/functions.md").read_text()

    def block_after(start):
        return text.partition(start)[2].partition("```")[0]

    library = plait.Device("cpu").compile(block_after("```slang activations\n"))
    names = {"torch": torch, "snake": library.function("snake")}
    torch.manual_seed(1)
    exec(block_after("needs PyTorch -->\n```python\n"), names)
    torch.manual_seed(1)
    x, a = torch.randn(1000, 3), torch.ones(3, requires_grad=True)
    (x + torch.sin(a * x) ** 2 / a).sum().backward()
    torch.testing.assert_close(names["a"].grad, a.grad, rtol=1e-4, atol=1e-3)
