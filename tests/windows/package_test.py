"""The wheel, as pip installs it in a folder with an odd name. scripts/test-windows runs this with
the Python of Windows, and with no compiler on the PATH."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import plait

DEVICES = os.environ["PLAIT_TEST_DEVICES"].split(",")
SAXPY = """
[numthreads(64, 1, 1)]
void saxpy(uint i : SV_DispatchThreadID, StructuredBuffer<float> x, RWStructuredBuffer<float> y,
           uniform float a) { y[i] += a * x[i]; }
"""
XS = np.arange(1000, dtype=np.float32)


def command(*words, status=0):
    ended = subprocess.run(
        [sys.executable, "-m", "plait", *words], capture_output=True, encoding="utf-8", check=False
    )
    assert ended.returncode == status, ended.stderr
    return ended.stdout + ended.stderr


class PackageTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="Ünï 漢字 ")))
        self.source = self.folder / "核 🧵.slang"
        self.source.write_text(SAXPY)

    def test_saxpy_runs_on_each_device(self):
        for name in DEVICES:
            with self.subTest(name):
                device = plait.Device(name)
                saxpy = device.load(self.source).kernel("saxpy")
                x, y = device.buffer_from(XS), device.buffer_from(np.ones_like(XS))
                with device.commands() as commands:
                    commands.dispatch(saxpy, plait.threads(x.size), x, y, a=2.0)
                np.testing.assert_array_equal(y.numpy(), 2 * XS + 1)

    def test_an_error_crosses_from_the_library(self):
        with self.assertRaisesRegex(plait.Error, "漢字.*無"):
            plait.Device("cpu").load(self.folder / "無.slang")
        with self.assertRaisesRegex(plait.Error, "'webgpu', or 'vulkan'"):
            plait.Device("metal")

    def test_the_command_compiles_for_every_target_and_runs_the_bundle(self):
        bundle, data, result = (self.folder / name for name in ("包.plait", "ж.npy", "é.npy"))
        listing = command("compile", self.source, "-o", bundle, "--list")
        self.assertRegex(listing, "saxpy.*win64.*compute_90.*spirv.*wgsl")
        np.save(data, XS)
        for name in DEVICES:
            with self.subTest(name):
                result.write_text("It is replaced.")
                arguments = [f"x={data}", f"y={data}", "a=2", "--out", f"y={result}"]
                command("run", bundle, "--device", name, *arguments)
                np.testing.assert_array_equal(np.load(result), 3 * XS)

    def test_the_command_names_a_file_that_is_missing(self):
        self.assertIn("無.slang", command("run", self.folder / "無.slang", status=1))


if __name__ == "__main__":
    unittest.main()
