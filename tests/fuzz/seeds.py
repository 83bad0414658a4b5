"""Writes the first inputs of each fuzz target to FOLDER/TARGET/seeds.

Usage: build/test-env python3 tests/fuzz/seeds.py FOLDER GLSLANG
"""

import io
import json
import os
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]

SLANG = """
struct Pair { float2 a; uint8_t b; }
static const float kScale = sqrt(2.0);
groupshared float tile[64];
float twice(float x) { return x > 0 ? 2 * x : x; } /* x[0] */
[shader("compute")] [numthreads(64, 1, 1)]
void plain(uint i: SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  for (uint k = 0; k < 4; ++k) { if (x[k] < 0) break; y[i] += twice(x[i + k]) * kScale; }
}
[shader("compute")] [numthreads(64, 1, 1)]
void grouped(uint i: SV_GroupIndex, StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  tile[i] = x[i];
  for (uint n = 32; n > 0; n /= 2) {
    GroupMemoryBarrierWithGroupSync();
    switch (i & 3) { case 0: tile[i] += tile[i ^ n]; break; default: break; }
  }
  y[i] = tile[0];
}
"""

WGSL = """/* a /* nested */ comment */ alias Real = f32;
const N = (0x10u << 2) - 2 * 3; const M = N / 2 % 5;
struct Inner { @align(16) m: mat2x3<f32>, @size(32) v: vec3f, n: array<atomic<u32>, M> }
struct Floats { values: array<Real> }
var<workgroup> tile: array<Inner, N>;
@group(0) @binding(0) var<storage> x: Floats;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> a: f32;
fn scaled(i: u32) -> f32 { return a * x.values[i]; }
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) { if id.x < 9 { y[id.x] += scaled(id.x); } }
"""

OBJ = """newmtl red #1\nKd 1 0 0\nv 0 0 0\nv 1 0 \\\n 0\nv 0 1e0 +0 # c\nvn 0 0 1
usemtl red #1\nf 1/1/1 2//1 -1\n"""


def npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def png(depth: int, colour: int, row: int) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", 2, 2, depth, colour, 0, 0, 0)
    pixels = b"IDAT" + zlib.compress(bytes(2 * (row + 1)))
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(pixels) + chunk(b"IEND")


def jpeg() -> bytes:
    """A grey picture of 16 by 8 pixels, turned by its Exif data."""

    def segment(marker: int, body: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    one_code = b"\1" + bytes(16)
    segments = [
        segment(0xE1, exif),
        segment(0xDB, b"\0" + b"\1" * 64),
        segment(0xC0, struct.pack(">BHHB3B", 8, 8, 16, 1, 1, 0x11, 0)),
        segment(0xC4, b"\0" + one_code + b"\x10" + one_code),
        segment(0xDA, bytes([1, 1, 0, 0, 63, 0])),
    ]
    return b"\xff\xd8" + b"".join(segments) + b"\x0f\xff\xd9"


def tokenizer() -> str:
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [*map(chr, plain), *map(chr, range(256, 512 - len(plain))), "th", "the", "\u0120the"]
    model = {
        "vocab": {token: number for number, token in enumerate(tokens)},
        "merges": ["t h", ["th", "e"], "\u0120 the"],
    }
    added = [{"content": "<|endoftext|>", "id": 300}]
    file = {"pre_tokenizer": {"type": "ByteLevel"}, "model": model, "added_tokens": added}
    return json.dumps(file, ensure_ascii=False, separators=(",", ":"))


def safetensors() -> bytes:
    tensor = {"dtype": "F16", "shape": [2, 3], "data_offsets": [0, 12]}
    header = json.dumps({"__metadata__": {}, "transformer.wte.weight": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(12)


def read_all(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.glob(pattern))]


def compiled(work: Path) -> dict[str, list[bytes]]:
    """What Plait and glslang make of small kernels."""
    (work / "seed.slang").write_text(SLANG)
    settings = {**os.environ, "PLAIT_CACHE_DIR": str(work)}
    for targets in ("x86-64", "wgsl"):
        command = ["plait", "compile", "seed.slang", "-t", targets, "-o", f"{targets}.plait"]
        subprocess.run(command, cwd=work, env=settings, check=True)
    for version in ("1.0", "1.3"):
        for name in ("saxpy", "swap", "total"):
            shader = ROOT / f"tests/vulkan/shaders/{name}.comp"
            options = ["--quiet", "-V", "--target-env", f"vulkan{version}"]
            command = [sys.argv[2], *options, str(shader), "-o", f"{name}{version}.spv"]
            subprocess.run(command, cwd=work, check=name == "saxpy", capture_output=True)
    return {
        "bundle": read_all(work, "*.plait") + read_all(ROOT, "tests/bundle/stages.plait"),
        "cache": read_all(work, "kernels/*"),
        "spirv": read_all(work, "*.spv"),
    }


def main() -> None:
    record = np.dtype([("a", ">f4", (2,)), ("\u03b2", [("c", "u1"), ("d", "<i8")])], align=True)
    arrays = [np.zeros(2, record), np.ones((2, 3), ">i2", order="F"), np.array(1.5), np.zeros(0)]
    numbers = ("0x1f", "-1.5e3", "true", "2, 3", "N=4,A=-1,F=0.5,B=4294967296", "65504", "inf")
    pictures = [png(8, 6, 8), png(16, 0, 4), png(1, 0, 1)]
    seeds: dict[str, Iterable[bytes | str]] = {
        "npy": map(npy, arrays),
        "literal": ["{'descr': [('a', '<f4', (2L,))], \"o\\\"\": True, 'shape': (), }"],
        "syntax": [chr(kind) + text for kind in range(15) for text in numbers],
        "png": pictures,
        "picture": [*pictures, jpeg()],
        "capabilities": ["serial, avx2,hopper", "-amx,gpus,-cpus", "none,any"],
        "wgsl": [WGSL],
        "safetensors": [safetensors()],
        "config": ['{"model_type":"gpt2","n_embd":64,"n_head":4,"layer_norm_epsilon":1e-5}'],
        "tokenizer": ["It's the 3rd\u00a0\u4e16\U0001f600  then\n<|endoftext|>"],
        "obj": [OBJ, OBJ.encode("utf-16")],
    }
    with tempfile.TemporaryDirectory() as work:
        seeds.update(compiled(Path(work)))
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1], target, "seeds")
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / str(number)).write_bytes(seed.encode() if isinstance(seed, str) else seed)
    folder = Path(sys.argv[1], "vocabulary", "seeds")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(tokenizer(), encoding="utf-8")


if __name__ == "__main__":
    main()
