"""Interrupts `plait`, and gives it files that claim too much."""

import os
import resource
import signal
import struct
import subprocess
import time
import unittest
from collections.abc import Callable
from pathlib import Path

import numpy as np
from cli_test import SAXPY, Case


def with_header(descr: str, shape: str) -> bytes:
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def has_ended(process: int) -> bool:
    try:
        return ") Z " in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return True


class Signals(Case):
    def start(self, *words: str) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            ["plait", *words],
            cwd=self.folder,
            env=self.environment,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def eventually(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_no_output_is_left_half_written(self) -> None:
        self.save("x.npy", b"old")
        os.mkfifo(self.folder / "unread")
        outputs = ("--out", "x=x.npy", "--out", "y=unread")
        for ending in (signal.SIGINT, signal.SIGTERM):
            process = self.start("run", SAXPY, "x=zeros:4", "y=zeros:4", "a=1", *outputs)
            self.eventually(lambda: any(self.folder.glob(".plait-*")))
            while process.poll() is None:
                process.send_signal(ending)
                time.sleep(0.01)
            self.assertEqual(process.returncode, -ending)
            self.assertEqual(self.contents(), {self.folder / "x.npy": b"old"})

    def test_the_compiler_is_stopped_and_its_folder_removed(self) -> None:
        compiler, started = self.folder / "hanging", self.folder / "started"
        compiler.write_text("#!/bin/sh\n[ $# = 1 ] && exit\necho $$ > started\nexec sleep 300\n")
        compiler.chmod(0o700)
        self.environment |= {"PLAIT_CXX": str(compiler), "TMPDIR": str(self.folder)}
        process = self.start("run", SAXPY, "x=zeros:4", "y=zeros:4", "a=1")
        self.eventually(lambda: started.exists() and started.read_text())
        self.assertTrue(any(self.folder.glob("plait-*")))
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.eventually(lambda: has_ended(int(started.read_text())))
        del self.environment["PLAIT_CXX"]
        self.environment["PLAIT_CACHE_DIR"] = str(self.folder / "cache")  # So that it compiles.
        self.succeeds("run", SAXPY, "x=zeros:4", "y=zeros:4", "a=1")
        self.assertFalse(any(self.folder.glob("plait-*")))


class Limits(Case):
    def test_a_small_npy_file_that_claims_much_costs_little(self) -> None:
        self.succeeds(*self.keep("float", np.zeros(1, "f4")))
        nothing = "('a', [('b', '>u2', (8000000,))], (0,)), "
        cases = {
            "cut short": with_header("'<f4'", f"({1 << 38},)"),
            "too large for memory": with_header("'<f4'", f"({1 << 40}, {1 << 40})"),
            "the limit is 64": with_header("'<f4'", "(" + "1," * 65 + ")"),
            "the limit is 1048576": b"\x93NUMPY\2\0\xff\xff\xff\xff{",
            "records are larger": with_header(f"[('a', '>f4', ({1 << 38},))]", "(1,)"),
            "have no bytes": with_header(f"[{nothing * 10000}]", "(1,)"),
        }
        for cause, content in cases.items():
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            self.fails(cause, *self.keep("float", content))
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            self.assertLess(after.ru_utime - before.ru_utime, 5)
            self.assertLess(after.ru_maxrss, max(before.ru_maxrss + 1, 100_000))


if __name__ == "__main__":
    unittest.main()
