"""Records and ctypes structures are compared with a kernel's structs, by their fields' names."""

import ctypes

import numpy as np
import plait
import pytest

from checks import refused

BODY = np.dtype([("place", "f4", 3), ("charge", "i4")])
SWAPPED = np.dtype([("charge", "i4"), ("place", "f4", 3)])
ONE = plait.threads(1)
SOURCE = """
struct Body { float3 place; int charge; }
struct Scene { bool lit; Body bodies[2]; float2x3 map; }
[shader("compute")] [numthreads(1, 1, 1)]
void add(RWStructuredBuffer<Body> bodies, uniform Body more) {
  bodies[0].charge += int(bodies[0].place.y * more.place.z) + more.charge;
}
[shader("compute")] [numthreads(1, 1, 1)]
void nested(RWStructuredBuffer<float> to, uniform Scene scene, uniform float2x3 map) {
  to[0] = scene.lit ? scene.bodies[1].charge + scene.map[1][0] + map[1][0] : 0;
}
"""


class Charge(ctypes.Structure):
    _fields_ = (("charge", ctypes.c_int32),)


class Swapped(Charge):
    _fields_ = (("place", ctypes.c_float * 3),)


@pytest.fixture
def kernels(device):
    return device.compile(SOURCE)


def test_parameters_show_their_fields_from_source_and_from_a_bundle(device, kernels, tmp_path):
    body = np.dtype(BODY.descr, align=True)
    scene = np.dtype([("lit", "?"), ("bodies", body, 2), ("map", "f4", (2, 3))], align=True)
    (tmp_path / "k.slang").write_text(SOURCE)
    target = {"cuda": "ptx", "rocm": "rocm", "vulkan": "spirv", "webgpu": "wgsl"}.get(
        device.info.backend, "cpu"
    )
    bundle = plait.compile_bundle(tmp_path / "k.slang", targets=[target], kernels=["nested"])
    for library in kernels, device.load(bundle.bytes):
        types = [each.type for each in library.kernel("nested").parameters]
        assert types == [np.float32, scene, np.dtype(("f4", (2, 3)))]


def test_a_buffer_of_other_records_is_refused_with_the_field(device, kernels):
    add, more = kernels.kernel("add"), np.zeros((), BODY)
    commands = device.commands()
    for records, why in [
        (np.zeros(2, SWAPPED), "field 'place' is at byte 4, not 0"),
        ((Swapped * 2)(), "field 'place' is at byte 4, not 0"),
        (np.zeros(2, [("place", "f4", 3), ("charge", "f4")]), "'charge' is f32, not i32"),
        (np.zeros(2, [("place", "f8", 3), ("charge", "i4")]), r"'place' is f64\[3\], not f32\[3\]"),
        (np.zeros(2, [("place", "f4", 3), ("count", "i4")]), "no field 'charge'"),
        (np.zeros(2, "i4,3f4"), r"'place' is i32, not f32\[3\]"),
    ]:
        with refused(why):
            commands.dispatch(add, ONE, device.buffer_from(records)[1:], more)
    for dtype in BODY, "3f4,i4", "V16":
        commands.dispatch(add, ONE, device.buffer(np.dtype(dtype), 1), more)
    commands.submit()


def test_records_go_into_a_buffer_by_name(device, kernels):
    wanted = kernels.kernel("add").parameters[0].type
    records = np.array([(5, (1, 2, 3))], SWAPPED)
    wide = records.astype([("charge", ">i8"), ("place", "f8", 3)])
    structures = (Swapped * 1)(Swapped(5, (1, 2, 3)))
    buffers = [
        device.buffer_from(each, wanted) for each in (records, wide, structures, [records[0]])
    ]
    buffers += [device.buffer(BODY, 1) for _ in range(3)]
    buffers[-1].write(records)
    with device.commands() as commands:
        commands.upload(structures, buffers[-2])
        commands.fill(buffers[-3], records[0])
    for buffer in buffers:
        assert buffer.type == buffer.numpy().dtype == BODY
        assert buffer.numpy().tobytes() == np.array([((1, 2, 3), 5)], BODY).tobytes()
    other = np.zeros(1, [("place", "f4", 3), ("count", "i4")])
    with refused("lack the field 'charge'"):
        device.buffer_from(other, BODY)
    with refused("no field 'charge'"):
        buffers[0].write(other)


def test_values_are_put_in_order_by_name(device, kernels):
    add, bodies = kernels.kernel("add"), device.buffer_from([((0, 1, 0), 0)], BODY)
    commands = device.commands()
    commands.dispatch(add, ONE, bodies, np.array((1, (0, 0, 2)), SWAPPED))
    last = commands.dispatch(add, ONE, bodies, Swapped())
    with refused("no field 'place'"):
        commands.dispatch(add, ONE, bodies, Charge())
    program = commands.finish()
    program.set(last, "more", Swapped(100, (0, 0, 40)))
    program.submit()
    assert bodies.numpy()["charge"].tolist() == [143]


def test_nested_records_need_no_padding_and_matrices_keep_their_shape(device, kernels):
    nested, to = kernels.kernel("nested"), device.buffer("f32", 1)
    scene = np.zeros((), [("map", "f4", (2, 3)), ("lit", "?"), ("bodies", SWAPPED, 2)])
    scene["lit"], scene["bodies"]["charge"], scene["map"][1] = True, (0, 100), 20
    with device.commands() as commands:
        with refused(r"is f32\[3\]\[2\], not f32\[2\]\[3\]"):
            commands.dispatch(nested, ONE, to, scene, np.zeros((3, 2)))
        commands.dispatch(nested, ONE, to, scene, np.arange(6).reshape(2, 3))
    assert to.numpy().tolist() == [123]


def test_a_record_may_be_large(device):
    records = np.zeros(2, [("wide", "f4", 100), ("last", "i4")])
    records["last"] = 1, 2
    assert device.buffer_from(records).numpy()["last"].tolist() == [1, 2]


def test_a_record_of_words_stands_for_a_struct_of_integers_only(device):
    library = device.compile("""
        struct Pair<T> { uint first; T second; }
        [shader("compute")] [numthreads(1, 1, 1)]
        void copy<T>(RWStructuredBuffer<Pair<T>> pairs) { pairs[1] = pairs[0]; }""")
    words = device.buffer_from(np.uint32([1, 2, 3, 4]).view([("words", "u4", 2)]))
    with device.commands() as commands:
        commands.dispatch(library.kernel("copy<int>"), plait.threads(1), words)
        with pytest.raises(plait.Error, match="there is no field 'first'"):
            commands.dispatch(library.kernel("copy<float>"), plait.threads(1), words)
    assert words.numpy().view(np.uint32).tolist() == [1, 2, 1, 2]
