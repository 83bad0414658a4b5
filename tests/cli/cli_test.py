"""Runs the `plait` on PATH, on files that NumPy writes and reads."""

import io
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

KERNELS = Path(__file__).with_name("kernels.slang")
SAXPY = f"{KERNELS}:saxpy"
COUNT = (f"{KERNELS}:count", "n=zeros:1", "last=zeros:1")
SLANG_TYPES = {
    "b1": "bool",
    "i1": "int8_t",
    "u1": "uint8_t",
    "i2": "int16_t",
    "u2": "uint16_t",
    "i4": "int",
    "u4": "uint",
    "i8": "int64_t",
    "u8": "uint64_t",
    "f2": "half",
    "f4": "float",
    "f8": "double",
}


def npy_bytes(array: NDArray[Any], version: tuple[int, int] | None = None) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)  # type: ignore[no-untyped-call]
    return file.getvalue()


class Case(unittest.TestCase):
    """Each test has a folder of its own, and runs on the CPU unless it names a device."""

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" é")))
        self.environment = {**os.environ, "PLAIT_DEVICE": "cpu"}

    def plait(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["plait", *words], cwd=self.folder, env=self.environment, capture_output=True, text=True
        )

    def succeeds(self, *words: str) -> subprocess.CompletedProcess[str]:
        result = self.plait(*words)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertNotIn("Validation", result.stdout)
        return result

    def fails(self, cause: str, *words: str) -> None:
        """It names the cause, does not crash, and leaves the folder as it was."""
        before = self.contents()
        result = self.plait(*words)
        self.assertIn(result.returncode, (1, 2), result.stderr)
        self.assertIn(cause, result.stderr)
        self.assertEqual(self.contents(), before)

    def contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}

    def save(self, name: str, content: NDArray[Any] | bytes) -> None:
        data = content if isinstance(content, bytes) else npy_bytes(content)
        (self.folder / name).write_bytes(data)

    def holds(self, name: str, expected: NDArray[Any]) -> None:
        np.testing.assert_array_equal(np.load(self.folder / name), expected, strict=True)

    def keep(self, slang_type: str, content: NDArray[Any] | bytes) -> tuple[str, ...]:
        """The command that passes `content` through a buffer to out.npy."""
        self.save("in.npy", content)
        return "run", f"{KERNELS}:keep<{slang_type}>", "x=in.npy", "--out", "x=out.npy"

    def backends(self) -> list[str]:
        listed = os.environ.get("PLAIT_TEST_DEVICES", "")
        if listed and "?" not in listed:
            return listed.split(",")
        devices = json.loads(self.succeeds("devices", "--json").stdout)["devices"]
        present = sorted({device["backend"] for device in devices})
        names = listed.split(",") if listed else present
        return [x.rstrip("?") for x in names if not x.endswith("?") or x[:-1] in present]


class Usage(Case):
    def test_every_command_has_help(self) -> None:
        for command, option in [("devices", "--json"), ("run", "--out"), ("compile", "--target")]:
            self.assertIn(command, self.succeeds("--help").stdout)
            self.assertIn(option, self.succeeds(command, "--help").stdout)

    def test_version(self) -> None:
        self.assertRegex(self.succeeds("--version").stdout, r"^plait \d+\.\d+\.\d+\n$")

    def test_a_command_is_required(self) -> None:
        self.fails("devices")
        self.fails("jump", "jump")

    def test_each_backend_is_listed_or_explained(self) -> None:
        report = json.loads(self.succeeds("devices", "--json").stdout)
        present = {device["backend"] for device in report["devices"]}
        absent = {backend["backend"]: backend["reason"] for backend in report["absent"]}
        self.assertIn("cpu", present)
        self.assertLessEqual({"cuda", "vulkan", "webgpu", "metal"}, present ^ set(absent))
        table = self.succeeds("devices").stdout
        for text in [*absent.values(), *(device["id"] for device in report["devices"])]:
            self.assertTrue(text)
            self.assertIn(text, table)

    def test_each_device_has_three_lines_of_capabilities(self) -> None:
        report = json.loads(self.succeeds("devices", "--json").stdout)
        table = self.succeeds("devices").stdout
        for device in report["devices"]:
            sets = device["capabilities"]
            self.assertEqual(list(sets), ["detected", "compiled", "enabled"])
            self.assertRegex(table, "".join(rf" +{name} +{text}\n" for name, text in sets.items()))
        self.assertEqual(list(report["gpu_counts"]), ["cuda", "rocm", "metal"])


class Reading(Case):
    def test_types_in_other_spellings_and_a_header_without_its_newline(self) -> None:
        for descr in ("float32", "single", "<f", ">d", "e", "?", "bool", "b", "=H", "l", "uintc"):
            array = np.array([0, 1, 1], descr)
            header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}".encode()
            content = b"\x93NUMPY\1\0" + bytes([len(header), 0]) + header + array.tobytes()
            with self.subTest(descr):
                np.testing.assert_array_equal(np.load(io.BytesIO(content)), array)
                code = array.dtype.str[1:]
                self.succeeds(*self.keep(SLANG_TYPES[code], content))
                self.holds("out.npy", array.astype(code))

    def test_every_dtype_in_both_byte_orders(self) -> None:
        for code, slang_type in SLANG_TYPES.items():
            expected = (np.arange(7) * 19).astype(code)
            for order in "<>":
                with self.subTest(order + code):
                    result = self.succeeds(*self.keep(slang_type, expected.astype(order + code)))
                    self.assertEqual(result.stderr, "")
                    self.holds("out.npy", expected)

    def test_every_header_version_order_and_shape(self) -> None:
        for shape in [(), (0,), (3, 0, 2), (1,), (2, 3), (2, 3, 4, 5), (1,) * 10 + (2, 3)]:
            expected = np.arange(np.prod(shape), dtype="f4").reshape(shape)
            for version in [(1, 0), (2, 0), (3, 0)]:
                for array in [expected, expected.astype(">f4", order="F")]:
                    with self.subTest(shape=shape, version=version, dtype=array.dtype):
                        self.succeeds(*self.keep("float", npy_bytes(array, version)))
                        self.holds("out.npy", expected)

    def test_headers_of_other_writers(self) -> None:
        header = b'{"shape":(2L,1L),"fortran_order":False,"descr":"<i4"}\n'
        expected = np.array([[5], [6]], "i4")
        start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little")
        self.succeeds(*self.keep("int", start + header + expected.tobytes()))
        self.holds("out.npy", expected)

    def test_the_first_of_several_arrays_is_used(self) -> None:
        first = np.ones(2, "f4")
        result = self.succeeds(*self.keep("float", npy_bytes(first) + npy_bytes(first * 2)))
        self.assertIn("several arrays", result.stderr)
        self.holds("out.npy", first)

    def test_pipes_in_and_out(self) -> None:
        array = np.arange(600_000, dtype="f4")
        command = ["plait", "run", f"{KERNELS}:keep<float>", "x=/dev/stdin", "-o", "x=/dev/stdout"]
        output = subprocess.check_output(command, input=npy_bytes(array), env=self.environment)
        np.testing.assert_array_equal(np.load(io.BytesIO(output)), array, strict=True)

    def test_what_is_no_array_of_numbers_is_refused(self) -> None:
        good = npy_bytes(np.ones(4, "f4"))
        archive = io.BytesIO()
        np.savez(archive, x=np.ones(4))
        for cause, content in [
            ("empty", b""),
            ("not a .npy file", b"1,2,3\n"),
            (".npz", archive.getvalue()),
            ("pickled", npy_bytes(np.array([{}], object))),
            ("complex", npy_bytes(np.ones(2, "c8"))),
            ("<U3", npy_bytes(np.array(["one"]))),
            ("version 4", good.replace(b"NUMPY\1", b"NUMPY\4")),
            ("needs 16 bytes of data, and it has 15", good[:-1]),
            ("more than the 16 bytes", good + b"\0"),
            ("copied as text", good.replace(b"\n", b"\r\n")),
            ("no 'shape'", good.replace(b"shape", b"shapy")),
            ("cannot be read", good.replace(b"(4,)", b"(-4)")),
            ("cut short", good.replace(b"(4,), }" + b" " * 15, b"(4" + b"0" * 15 + b",), }")),
            ("too large", good.replace(b"(4,), }" + b" " * 18, b"(4" + b"0" * 18 + b",), }")),
            *(("header is cut short", good[:size]) for size in (6, 8, 9, 10, 127)),
        ]:
            with self.subTest(cause):
                self.fails(cause, *self.keep("float", content))


class Conversion(Case):
    def test_the_same_kind_is_converted_with_a_note(self) -> None:
        floats = np.array([0.1, -0.0, np.inf, np.nan, 1e-50, 65519, 1 + 2**-11 + 2**-40])
        for code, array in [
            ("f4", floats),
            ("f2", floats),
            ("f8", floats.astype("f2")),
            ("i4", np.array([-(2**31), 2**31 - 1])),
            ("u4", np.array([0, 2**32 - 1])),
            ("i8", np.array([2**63 - 1], "u8")),
        ]:
            with self.subTest(code):
                result = self.succeeds(*self.keep(SLANG_TYPES[code], array))
                self.assertIn(f"converted in.npy from {array.dtype}", result.stderr)
                self.holds("out.npy", array.astype(code))

    def test_a_value_that_does_not_fit_is_refused(self) -> None:
        for slang_type, value in [("int", 2**31), ("uint", -1), ("float", 1e39), ("half", 65520.5)]:
            cause = f"element 1 is {value}, which does not fit"
            self.fails(cause, *self.keep(slang_type, np.array([0, value])))

    def test_another_kind_is_refused_with_the_remedy(self) -> None:
        self.fails("astype(numpy.float32)", *self.keep("float", np.arange(3)))
        self.fails("astype(numpy.int32)", *self.keep("int", np.ones(3)))
        self.fails("astype(numpy.uint8)", *self.keep("uint8_t", np.ones(3, bool)))

    def test_vectors_take_a_last_axis(self) -> None:
        array = np.arange(12, dtype="f4").reshape(4, 3)
        self.succeeds(*self.keep("float3", array))
        self.holds("out.npy", array)
        self.fails("whole elements of 3 x f32", *self.keep("float3", array.reshape(3, 4)))

    def test_structs_take_records(self) -> None:
        particles = np.array([((1, 2), 10), ((3, 4), 20)], [("où", "f4", 2), ("age", "i4")])
        self.save("p.npy", particles.astype(particles.dtype.newbyteorder(">")))
        self.succeeds("run", f"{KERNELS}:grow", "p=p.npy", "--out", "p=p.npy")
        particles["age"] = [12, 24]
        self.holds("p.npy", particles)
        self.save("p.npy", np.ones((2, 3)))
        self.fails("12-byte struct", "run", f"{KERNELS}:grow", "p=p.npy")

    def test_the_fields_of_records_go_by_name(self) -> None:
        grow = "run", f"{KERNELS}:grow", "p=p.npy", "--out", "p=p.npy"
        swapped = np.array([(10, (1, 2)), (20, (3, 4))], [("age", "i4"), ("position", "f4", 2)])
        self.save("p.npy", swapped)
        self.succeeds(*grow)
        swapped["age"] = [12, 24]
        self.holds("p.npy", swapped)
        for fields, why in [
            ([("position", "f4", 2), ("age", "f4")], "field 'age' is f32, not i32"),
            ([("position", "f4", 2), ("years", "i4")], "there is no field 'age'"),
            ([("id", "i4"), ("position", "f4", 2), ("age", "i4")], "field 'id' is not wanted"),
        ]:
            self.save("p.npy", np.zeros(2, fields))
            self.fails(why, *grow)

    def test_parameters_show_their_fields(self) -> None:
        self.succeeds("compile", str(KERNELS), "-k", "grow", "-t", "cpu", "-o", "k.plait")
        for file in KERNELS, "k.plait":
            self.assertEqual(
                self.succeeds("run", f"{file}:grow", "--parameters").stdout,
                "p: 12-byte struct buffer, written, as "
                "Particle {position: f32[2] at 0, age: i32 at 8; 12 bytes}\n",
            )


class Running(Case):
    def test_saxpy_on_every_backend(self) -> None:
        x = np.arange(1001, dtype="f4").reshape(7, 143)
        self.save("x.npy", x)
        self.save("y.npy", x.T)
        for backend in self.backends():
            arguments = "a=-2.5", "--out", f"y={backend}.npy", "y=y.npy", "x=x.npy"
            self.succeeds("run", SAXPY, "--device", backend, *arguments)
            self.holds(f"{backend}.npy", x.T - 2.5 * x.reshape(143, 7))

    def test_grids_values_and_constants(self) -> None:
        for options, expected in [
            ((), 1),
            (("--threads", "3,5,2"), 30),
            (("--threads", "0"), 0),
            (("--groups", "3,5"), 60),
            (("--groups", "1", "-D", "STEP=-7"), -28),
        ]:
            result = self.succeeds("run", *COUNT, "v=1,0x10,1e3", "b=true", *options)
            last = 1000 if expected else 0
            self.assertEqual(result.stdout, f"n int32[1]: {expected}\nlast int32[1]: {last}\n")

    def test_constants_have_up_to_64_bits(self) -> None:
        (self.folder / "k.slang").write_text("""
            extern static const double R;
            extern static const int64_t S;
            extern static const uint64_t U;
            [shader("compute")] [numthreads(1, 1, 1)]
            void k(RWStructuredBuffer<double> r, RWStructuredBuffer<int64_t> s,
                   RWStructuredBuffer<uint64_t> u) { r[0] = R; s[0] = S; u[0] = U; }""")
        constants = ("R=0.1", "S=-9007199254740993", "U=0xffffffffffffffff")
        self.succeeds("compile", "k.slang", "-t", "cpu", "-k", "k:" + ",".join(constants))
        for file in ("k.slang", "k.plait"):
            options = [f"-D{constant}" for constant in constants]
            self.assertEqual(
                self.succeeds("run", file, "r=zeros:1", "s=zeros:1", "u=zeros:1", *options).stdout,
                f"r float64[1]: 0.1\ns int64[1]: -9007199254740993\nu uint64[1]: {2**64 - 1}\n",
            )
        self.fails("too late for defines", "run", "k.plait", "--define", "A")
        self.fails("--define A is given twice", "run", "k.slang", "--define=A", "--define=A=2")
        self.fails("no name for a macro", "compile", "k.slang", "--define", "=2")

    def test_compile_options_and_nested_names(self) -> None:
        (self.folder / "far").mkdir()
        (self.folder / "far/base.h").write_text("#define BASE (ON * SUM)")
        (self.folder / "k.slang").write_text("""#include "base.h"
            struct Layer { RWStructuredBuffer<int> bias; }
            uniform Layer layers[2];
            [shader("compute")] [numthreads(1, 1, 1)]
            void k() { layers[1].bias[0] = BASE + layers[0].bias[0]; }""")
        options = ("-Ifar", "--define", "ON", "--define", "SUM=(max(3, 4) + 1)", "--fast-math")
        self.succeeds("compile", "k.slang", "-t", "cpu", "--depfile", "k.d", *options)
        self.assertIn("base.h", (self.folder / "k.d").read_text())
        self.save("x.npy", np.array([10], "i4"))
        values = ("layers[0].bias=x.npy", "layers[1].bias=zeros:1", "-o", "layers[1].bias=y.npy")
        for start in (("k.slang", *options), ("k.plait",)):
            self.succeeds("run", *start, *values)
            self.holds("y.npy", np.array([15], "i4"))
            (self.folder / "y.npy").unlink()

    def test_a_lone_entry_point_needs_no_name_and_tensors_keep_their_axes(self) -> None:
        source = b"""import plait;
            [shader("compute")] [numthreads(4, 4, 1)]
            void flip(uint3 id : SV_DispatchThreadID, Tensor<int, 2> a, RWTensor<int, 2> b) {
              b[id.x, id.y] = a[id.y, id.x];
            }"""
        array = np.arange(6, dtype="i4").reshape(2, 3)
        self.save("a:b.slang", source)
        self.save("a.npy", array)
        self.succeeds("run", "a:b.slang", "a=a.npy", "b=zeros:3,2", "--threads=3,2", "-ob=b.npy")
        self.holds("b.npy", array.T)
        self.fails("2 axes", "run", "a:b.slang", "a=a.npy", "b=zeros:6")

    def test_the_default_grid_suits_two_dimensional_groups_and_byte_buffers(self) -> None:
        (self.folder / "k.slang").write_text("""
            extern static const float kBig = 1;
            [shader("compute")] [numthreads(4, 4, 1)]
            void rows(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<float> y) {
              y[id.y * 3 + id.x] = id.y * kBig / 1e10;
            }
            [shader("compute")] [numthreads(4, 1, 1)]
            void words(uint3 id : SV_DispatchThreadID, RWByteAddressBuffer y) {
              y.InterlockedAdd(0, 1);
            }""")
        rows = self.succeeds("run", "k.slang:rows", "y=zeros:2,3", "-D", "kBig=20000000000")
        self.assertIn(": 0 0 0 2 2 2", rows.stdout)
        self.assertIn(": 2 0 0 0 0", self.succeeds("run", "k.slang:words", "y=zeros:8").stdout)

    def test_mistakes_name_their_cause(self) -> None:
        self.save("bad.slang", b"\nvoid f() { nonsense; }")
        saxpy = SAXPY, "x=zeros:4", "y=zeros:4"
        for cause, words in [
            ("absent.slang", ["absent.slang:f"]),
            ("bad.slang:2", ["bad.slang"]),
            ("several entry points", [str(KERNELS)]),
            ("nothing", [f"{KERNELS}:nothing"]),
            ("a=VALUE is missing", saxpy),
            ("y: f32 buffer, written", [*saxpy, "a=1", "z=1"]),
            ("given twice", [*saxpy, "a=1", "a=2"]),
            ("NAME=VALUE", [*saxpy, "2"]),
            ("not a number", [*saxpy, "a=2x"]),
            ("does not fit f32", [*saxpy, "a=1e39"]),
            ("this is 2 values", [*saxpy, "a=1,5"]),
            ("not a whole number", [*COUNT, "v=1,2,3.5", "b=1"]),
            ("does not fit i32", [*COUNT, "v=1,2,2147483648", "b=1"]),
            ("No such file", [SAXPY, "x=x.npy", "y=zeros:4", "a=1"]),
            ("zeros:COUNT", [SAXPY, "x=3", "y=zeros:4", "a=1"]),
            ("negative", [SAXPY, "x=zeros:-4", "y=zeros:4", "a=1"]),
            ("at most three", [*saxpy, "a=1", "--threads", "1,1,1,1"]),
            ("excludes", [*saxpy, "a=1", "--threads", "1", "--groups", "1"]),
            ("metal", [*saxpy, "a=1", "--device", "metal"]),
            ("not a buffer", [*saxpy, "a=1", "--out", "a=a.npy"]),
            ("two outputs", [*saxpy, "a=1", "--out", "x=o.npy", "--out", "y=./o.npy"]),
            ("No such file", [*saxpy, "a=1", "--out", "x=o.npy", "--out", "y=absent/o.npy"]),
        ]:
            with self.subTest(cause):
                self.fails(cause, "run", *words)

    def test_a_short_buffer_is_noted_and_a_fault_is_reported(self) -> None:
        result = self.succeeds("run", COUNT[0], "n=zeros:4", "last=zeros:1", "v=1,2,3", "b=0")
        self.assertIn("last has 1 elements for 4 threads", result.stderr)
        stray = "run", f"{KERNELS}:stray", "x=zeros:1", "--out", "x=x.npy"
        self.fails(f"index {1 << 60} is out of bounds for parameter 'x'", *stray)
        self.environment.pop("PLAIT_CHECK", None)
        self.fails("is out of bounds", *stray, "--unchecked")
        self.fails("past the end", *stray, "--unchecked", "--bounds", "unchecked")

    def test_no_output_is_replaced_unless_all_are(self) -> None:
        self.save("x.npy", np.ones(4))
        outputs = "--out", "x=x.npy", "--out", "y=/dev/full"
        self.fails("No space left", "run", SAXPY, "x=zeros:4", "y=zeros:4", "a=1", *outputs)

    def test_an_output_keeps_its_link_and_permissions(self) -> None:
        self.save("real.npy", b"old")
        (self.folder / "real.npy").chmod(0o600)
        (self.folder / "out.npy").symlink_to("real.npy")
        self.succeeds(*self.keep("float", np.ones(2, "f4")))
        self.holds("real.npy", np.ones(2, "f4"))
        self.assertEqual((self.folder / "real.npy").stat().st_mode & 0o777, 0o600)


class Compiling(Case):
    def test_a_bundle_runs_on_every_backend(self) -> None:
        self.succeeds("compile", str(KERNELS), "-o", "k.plait", "--kernel", "count:STEP=3")
        words = "run", "k.plait", *COUNT[1:], "v=1,2,3", "b=0", "--threads", "5"
        for backend in self.backends():
            result = self.succeeds(*words, "-DSTEP=3", "--device", backend)
            self.assertEqual(result.stdout, "n int32[1]: 15\nlast int32[1]: 1\n")
        self.fails("only count:STEP=3", *words, "-DSTEP=4")

    def test_the_depfile_replaces_neither_source_nor_bundle(self) -> None:
        (self.folder / "k.slang").write_text(
            '[shader("compute")] [numthreads(1, 1, 1)] void k() {}'
        )
        compile_to = ("compile", "k.slang", "--target", "spirv", "-o", "k.plait", "--depfile")
        self.fails("would replace the source", *compile_to, "k.slang")
        self.fails("both go to", *compile_to, "k.plait")

    def test_what_the_default_leaves_out_is_noted(self) -> None:
        self.save("k.slang", KERNELS.read_bytes())
        result = self.succeeds("compile", "k.slang", "--target", "spirv")
        self.assertIn("left out 'keep'", result.stderr)
        self.fails("--target cpu", "run", "k.plait:saxpy")

    def test_mistakes_name_their_cause(self) -> None:
        self.save("k.slang", KERNELS.read_bytes())
        self.save("k.plait", b"")
        self.fails("cut short", "run", "k.plait")
        self.fails("no target 'air'", "compile", "k.slang", "-t", "spirv,air")
        self.fails("nothing", "compile", "k.slang", "-k", "nothing")
        self.fails("ENTRY[:NAME=VALUE", "compile", "k.slang", "-k", "STEP=2")
        self.fails("replace its source", "compile", "k.slang", "-o", "k.slang", "-t", "spirv")


if __name__ == "__main__":
    unittest.main()
