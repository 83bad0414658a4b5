"""Constants of 64 bits, compile options, and parameters whose names are no Python keywords."""

import numpy as np
import plait
import pytest

from checks import refused

ONE = plait.threads(1)
WIDE = """
extern static const double kReal = 0;
extern static const int64_t kSigned = 0;
extern static const uint64_t kUnsigned = 0;
[shader("compute")] [numthreads(1, 1, 1)]
void wide(RWStructuredBuffer<double> real, RWStructuredBuffer<uint64_t> whole) {
  real[0] = kReal;
  whole[0] = uint64_t(kSigned);
  whole[1] = kUnsigned;
}"""


def run_wide(device, kernel):
    real, whole = device.buffer("f64", 1), device.buffer("u64", 2)
    with device.commands() as commands:
        commands.dispatch(kernel, ONE, real, whole)
    return real.numpy()[0], int(whole.numpy().view(np.int64)[0]), int(whole.numpy()[1])


def test_wide_constants_arrive_exactly(device):
    if not (device.supports(plait.Feature.float64) and device.supports(plait.Feature.int64)):
        pytest.skip("the device lacks 64-bit numbers")
    library = device.compile(WIDE)
    for values in [(0.1, -(2**53) - 1, 2**64 - 1), (-1e300, -(2**63), 2**32)]:
        constants = dict(zip(("kReal", "kSigned", "kUnsigned"), values, strict=True))
        assert run_wide(device, library.kernel("wide", constants)) == values
    with refused("cannot hold 9223372036854775808"):
        library.kernel("wide", {"kSigned": 2**63})


def test_a_bundle_keeps_wide_constants(tmp_path):
    (tmp_path / "wide.slang").write_text(WIDE)
    constants = {"kReal": 0.1, "kUnsigned": 2**63 + 1}
    bundle = plait.compile_bundle(
        tmp_path / "wide.slang", targets=["cpu"], kernels=[("wide", constants)]
    )
    assert bundle.entry_points[0].constants == constants
    device = plait.Device("cpu")
    library = device.load(bundle.bytes)
    for real in (0.1, np.float32(0.1)):
        kernel = library.kernel("wide", {**constants, "kReal": real})
        assert run_wide(device, kernel) == (0.1, 0, 2**63 + 1)


def test_a_parameter_may_be_named_like_those_of_dispatch(device):
    source = """[shader("compute")] [numthreads(1, 1, 1)]
    void k(uniform int kernel, RWStructuredBuffer<int> self, uniform int grid, uniform int lambda) {
      self[0] = kernel + 10 * grid + 100 * lambda;
    }"""
    out = device.buffer("i32", 1)
    with device.commands() as commands:
        kernel = device.compile(source).kernel("k")
        commands.dispatch(kernel, ONE, grid=2, self=out, kernel=1, **{"lambda": 3})
    assert out.numpy().tolist() == [321]


def test_folders_and_macros_reach_sources_and_bundles(tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far/base.h").write_text("#define BASE (SCALE * 100)")
    source = tmp_path / "k.slang"
    source.write_text("""#include "base.h"
    [shader("compute")] [numthreads(1, 1, 1)]
    void k(RWStructuredBuffer<TYPE> y) {
    #if !OFF
      y[0] += BASE + HALF;
    #endif
    }""")
    options = {
        "include_dirs": [tmp_path / "far"],
        "defines": {"TYPE": "float", "SCALE": np.int32(3), "HALF": 0.5, "OFF": False},
        "fast_math": True,
    }
    device = plait.Device("cpu")
    bundle = plait.compile_bundle(source, targets=["cpu"], **options)
    assert tmp_path / "far/base.h" in bundle.sources
    y = device.buffer("f32", 1)
    with device.commands() as commands:
        for library in (
            device.load(source, **options),
            device.compile(source.read_text(), **options),
            device.load(bundle.bytes),
        ):
            commands.dispatch(library.kernel("k"), ONE, y)
    assert y.numpy().tolist() == [3 * 300.5]
    with refused("base.h", plait.Errc.compile_failed):
        device.load(source, defines=options["defines"])


def test_nested_parameters_go_by_their_dotted_names(device):
    source = """
    struct Layer { StructuredBuffer<int> bias; }
    struct Material { RWStructuredBuffer<int> weights; }
    uniform Layer layers[2];
    ParameterBlock<Material> material;
    [shader("compute")] [numthreads(1, 1, 1)]
    void k() { material.weights[0] = layers[0].bias[0] + 10 * layers[1].bias[0]; }"""
    out = device.buffer("i32", 1)
    arguments = {f"layers[{index}].bias": device.buffer_from([index + 1]) for index in (1, 0)}
    commands = device.commands()
    kernel = device.compile(source).kernel("k")
    step = commands.dispatch(kernel, ONE, **arguments, **{"material.weights": out})
    program = commands.finish()
    program.submit()
    assert out.numpy().tolist() == [21]
    program.set(step, "layers[1].bias", device.buffer_from([7]))
    program.submit()
    assert out.numpy().tolist() == [71]


def test_bad_options_are_refused():
    device = plait.Device("cpu")
    for defines, why in [
        ({"A=B": 1}, "no name for a macro"),
        ({"A": "1\n2"}, "must be one line"),
    ]:
        with refused(why):
            device.compile("", defines=defines)
    with pytest.raises(TypeError, match="'A' takes a str or a number, not NoneType"):
        device.compile("", defines={"A": None})
    with pytest.raises(TypeError):
        device.compile("", include_dirs="one/folder")
