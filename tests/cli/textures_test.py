"""Runs the `plait` on PATH on PNG files, which these tests encode and decode by the standard."""

import struct
import unittest
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from cli_test import Case
from numpy.typing import NDArray

KERNELS = Path(__file__).with_name("textures.slang")
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
# The first column and row of each pass, and its steps.
ADAM7 = [
    (0, 0, 8, 8),
    (4, 0, 8, 8),
    (0, 4, 4, 8),
    (2, 0, 4, 4),
    (0, 2, 2, 4),
    (1, 0, 2, 2),
    (0, 1, 1, 2),
]
RANDOM = np.random.default_rng(7)


def chunk(tag: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + tag + body + struct.pack(">I", zlib.crc32(tag + body))


def header(width: int, height: int, depth: int, kind: int, interlaced: bool = False) -> bytes:
    fields = struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", fields)


def encode(
    samples: NDArray[Any], depth: int, kind: int, extra: bytes = b"", interlaced: bool = False
) -> bytes:
    rows = b""
    for x, y, x_step, y_step in ADAM7 if interlaced else [(0, 0, 1, 1)]:
        for row in samples[y::y_step, x::x_step]:
            bits = row.reshape(-1, 1) >> np.arange(depth - 1, -1, -1) & 1
            rows += b"\0" + np.packbits(bits).tobytes() if row.size else b""
    start = header(samples.shape[1], samples.shape[0], depth, kind, interlaced)
    return start + extra + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def decode(file: bytes) -> NDArray[Any]:
    width, height, depth, kind = struct.unpack(">IIBB", file[16:26])
    packed, at = b"", 8
    while at < len(file):
        (size,) = struct.unpack(">I", file[at : at + 4])
        packed += file[at + 8 : at + 8 + size] if file[at + 4 : at + 8] == b"IDAT" else b""
        at += size + 12
    lines = np.frombuffer(zlib.decompress(packed), "u1").reshape(height, -1).astype(int)
    step = CHANNELS[kind] * depth // 8
    done = np.zeros((height + 1, width * step + step), int)
    for y, x in np.ndindex(height, width * step):
        left, up, corner = done[y + 1, x], done[y, x + step], done[y, x]
        nearest = np.abs(left + up - corner - np.array([left, up, corner])).argmin()
        paeth = (left, up, corner)[nearest]
        guess = (0, left, up, (left + up) // 2, paeth)[lines[y, 0]]
        done[y + 1, x + step] = (lines[y, x + 1] + guess) % 256
    samples = done[1:, step:].astype("u1").tobytes()
    return np.frombuffer(samples, f">u{depth // 8}").reshape(height, width, -1)


def picture(depth: int, kind: int, interlaced: bool, keyed: bool) -> tuple[bytes, NDArray[Any]]:
    """A random file, and its red, green, blue and alpha from 0 to 1."""
    samples = RANDOM.integers(0, 2**depth, (5, 11, CHANNELS[kind]))
    extra = chunk(b"gAMA", struct.pack(">I", 100000)) + chunk(b"iCCP", b"broken\0\0profile")
    if kind == PALETTE:
        colours = RANDOM.integers(0, 256, (2**depth, 4)).astype("u1")
        colours[1 if keyed else 0 :, 3] = 255
        extra += chunk(b"PLTE", colours[:, :3].tobytes())
        extra += chunk(b"tRNS", colours[0, 3].tobytes()) if keyed else b""
        return encode(samples, depth, kind, extra, interlaced), colours[samples[..., 0]] / 255
    unit = samples / (2**depth - 1)
    expected = np.ones((5, 11, 4))
    expected[..., :3] = unit[..., : 3 if kind in (RGB, RGBA) else 1]
    if kind in (GREY_ALPHA, RGBA):
        expected[..., 3] = unit[..., -1]
    elif keyed:
        extra += chunk(b"tRNS", samples[0, 0].astype(">u2").tobytes())
        expected[..., 3] = (samples != samples[0, 0]).any(axis=-1)
    return encode(samples, depth, kind, extra, interlaced), expected


class Textures(Case):
    def setUp(self) -> None:
        super().setUp()
        self.capable = [name for name in self.backends() if name in ("vulkan", "webgpu")]
        if not self.capable:
            self.skipTest("no device has textures")
        self.environment["PLAIT_DEVICE"] = self.capable[0]

    def runs(self, entry: str, *words: str) -> str:
        return self.succeeds("run", f"{KERNELS}:{entry}", *words).stdout

    def decoded(self, name: str) -> NDArray[Any]:
        return decode((self.folder / name).read_bytes())

    def test_every_kind_of_png_gives_its_stored_values(self) -> None:
        narrow = [(depth, kind) for depth in (1, 2, 4, 8) for kind in (GREY, PALETTE)]
        narrow += [(8, kind) for kind in (RGB, GREY_ALPHA, RGBA)]
        for kinds in narrow, [(16, kind) for kind in (GREY, RGB, GREY_ALPHA, RGBA)]:
            flags = [(False, False), (True, False), (False, True)]
            files = [picture(*kind, *each) for kind in kinds for each in flags]
            for index, (file, _) in enumerate(files):
                self.save(f"{index}.PNG", file)
            names = ",".join(f"{index}.PNG" for index in range(len(files)))
            self.runs("copy_layers", f"from={names}", "--out", "to=out.npy")
            expected = [values for _, values in files]
            np.testing.assert_allclose(np.load(self.folder / "out.npy"), expected, atol=1e-6)

    def test_a_picture_passes_unchanged_through_a_bundle_on_every_backend(self) -> None:
        self.succeeds("compile", str(KERNELS), "-k", "copy", "-o", "k.plait")
        for backend in self.capable:
            for depth in 8, 16:
                samples = RANDOM.integers(0, 2**depth, (3, 65, 4))
                self.save("a, é.png", encode(samples, depth, RGBA))
                self.succeeds("run", "k.plait", "from=a, é.png", "-oto=b.png", "--device", backend)
                np.testing.assert_array_equal(self.decoded("b.png"), samples)
        self.fails("the feature raster", "run", "k.plait", "from=b.png", "--device", "cpu")

    def test_the_default_device_is_one_with_textures(self) -> None:
        self.environment["PLAIT_DEVICE"] = "cpu"
        self.fails("the feature raster", "run", f"{KERNELS}:copy", "from=zeros:2x1")
        del self.environment["PLAIT_DEVICE"]
        self.assertIn("float32[1,2,4]", self.runs("copy", "from=zeros:2x1"))

    def test_srgb_is_decoded_and_encoded_on_request(self) -> None:
        self.save("in.png", encode(np.full((1, 1, 4), 188), 8, RGBA))
        self.runs("copy", "from=srgb:in.png", "--out", "to=out.npy")
        linear = np.load(self.folder / "out.npy")
        np.testing.assert_allclose(linear, [[[0.5029, 0.5029, 0.5029, 188 / 255]]], atol=2e-3)
        self.save("in.npy", np.array([[[0.5029, -1, 7, 188 / 255]]]))
        self.runs("copy", "from=in.npy", "--out", "to=srgb:out.png")
        np.testing.assert_array_equal(self.decoded("out.png"), [[[188, 0, 255, 188]]])

    def test_samplers_filter_wrap_and_reach_mip_levels(self) -> None:
        self.save("in.png", encode(np.array([[[0], [200]]]), 8, GREY))
        for words, expected in [
            (["level=0"], [0, 50, 150, 200]),
            (["level=0", "how=nearest"], [0, 0, 200, 200]),
            (["level=0", "how=linear,repeat"], [50, 50, 150, 150]),
            (["level=1"], [100, 100, 100, 100]),
        ]:
            self.runs("stretch", "from=in.png", "to=zeros:4x1", *words, "--out", "to=out.png")
            np.testing.assert_allclose(self.decoded("out.png")[0, :, 0], expected, atol=1)

    def test_integers_keep_their_values(self) -> None:
        self.save("in.png", encode(np.array([[[1], [200]]]), 8, GREY))
        self.assertEqual(self.runs("scale", "image=in.png", "by=2"), "image uint32[1,2]: 2 400\n")
        self.runs("scale", "image=in.png", "by=2", "--out", "image=in.png")
        np.testing.assert_array_equal(self.decoded("in.png"), [[[2], [400]]])
        self.fails("80000", "run", f"{KERNELS}:scale", "image=in.png", "by=200", "-oimage=in.png")

    def test_mistakes_name_their_cause(self) -> None:
        good = encode(RANDOM.integers(0, 256, (4, 4, 3)), 8, RGB)
        for cause, content in [
            ("cut short", good[:-30]),
            ("damaged", good[:50] + bytes([good[50] ^ 1]) + good[51:]),
            ("JPEG", b"\xff\xd8\xff\xe0"),
            ("not a PNG", b"GIF89a"),
            ("16384 on a side", header(10**9, 1, 8, RGB) + good[33:]),
            ("134217728 in all", header(16384, 16384, 8, RGB) + good[33:]),
        ]:
            self.save("bad.png", content)
            self.fails(cause, "run", f"{KERNELS}:copy", "from=bad.png", "--out", "to=out.png")
        self.save("in.png", good)
        for cause, entry, *words in [
            ("No such file", "copy", "from=absent.png"),
            ("not as .jpg", "copy", "from=in.png", "--out", "to=out.jpg"),
            ("does not write", "copy", "from=in.png", "--out", "from=out.png"),
            ("image=zeros:WIDTHxHEIGHT is missing", "scale", "by=1"),
            ("not 'cubic'", "stretch", "from=in.png", "level=0", "how=cubic"),
        ]:
            self.fails(cause, "run", f"{KERNELS}:{entry}", *words)


class Stages(Case):
    def test_compile_lists_stages_and_their_targets(self) -> None:
        words = "compile", str(KERNELS), "-o", "k.plait", "--list"
        listed = self.succeeds(*words, "-k", "scale", "-k", "corner", "-k", "sky").stdout
        self.assertEqual(
            [line.split() for line in listed.splitlines()],
            [
                ["scale", "compute", "spirv,wgsl"],
                ["corner", "vertex", "spirv,wgsl"],
                ["sky", "miss", "spirv"],
            ],
        )
        self.fails("the feature ray_tracing", *words, "-k", "sky", "-t", "wgsl")


if __name__ == "__main__":
    unittest.main()
