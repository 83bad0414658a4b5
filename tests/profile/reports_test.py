"""What the environment and `--profile` ask of the profiler, through the `plait` on PATH."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

HOP = f"{Path(__file__).with_name('kernels.slang')}:hop"
RESULT = "y uint32[3]: 1 1 1\n"
ROW = r"\n +1 +[\d.]+ [um]s +[\d.]+% .* hop"


class Reports(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=' "é"')))

    def run_hop(self, *words: str, **settings: str) -> subprocess.CompletedProcess[str]:
        result = subprocess.run(
            ["plait", "run", HOP, "x=zeros:3", "y=zeros:3", "--device", "cpu", *words],
            cwd=self.folder,
            env={**os.environ, **settings},
            capture_output=True,
            text=True,
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn(RESULT, result.stdout)
        return result

    def test_the_table_is_printed_once_and_only_when_asked(self) -> None:
        self.assertEqual(self.run_hop(PLAIT_PROFILE="0").stderr, "")
        for result in (self.run_hop(PLAIT_PROFILE="1"), self.run_hop("--profile")):
            self.assertEqual(result.stdout, RESULT)
            self.assertEqual(result.stderr.count("Profile of cpu:0"), 1)
            self.assertRegex(result.stderr, ROW + "\n")
        self.assertRegex(self.run_hop(PLAIT_PROFILE="grid").stderr, ROW + r" \[1\]\n")

    def test_the_trace_is_in_the_trace_event_format(self) -> None:
        self.assertEqual(self.run_hop("--profile", PLAIT_TRACE="a b.json").stdout, RESULT)
        self.assertEqual(list(self.folder.iterdir()), [self.folder / "a b.json"])
        events = json.loads((self.folder / "a b.json").read_text())["traceEvents"]
        needs = {"M": {"args"}, "X": {"ts", "dur"}, "C": {"ts", "args"}, "s": {"ts", "id", "cat"}}
        needs["f"] = needs["s"] | {"bp"}
        for event in events:
            self.assertLessEqual(needs[event["ph"]] | {"name", "pid", "tid"}, set(event))
            self.assertGreaterEqual(event.get("ts", 0), 0)
        (hop,) = (event for event in events if event["name"] == "hop")
        self.assertEqual((hop["args"]["bytes"], hop["args"]["groups"]), (24, "1"))
        self.assertIn(hop["tid"], [e["tid"] for e in events if e["name"] == "thread_name"])
        self.assertGreaterEqual(max(e["args"]["in use"] for e in events if e["ph"] == "C"), 512)

    def test_an_unwritable_trace_loses_nothing_else(self) -> None:
        os.mkfifo(self.folder / "pipe")
        for path, cause in (("missing/t.json", "No such file"), ("pipe", "not a regular file")):
            result = self.run_hop(PLAIT_TRACE=path, PLAIT_PROFILE="1")
            self.assertRegex(result.stderr, f"warning: PLAIT_TRACE: cannot write .*{path}.*{cause}")
            self.assertRegex(result.stderr, ROW)
        self.assertTrue((self.folder / "pipe").is_fifo())

    @unittest.skipUnless("PLAIT_MOCK_NVTX" in os.environ, "this build has no NVTX")
    def test_a_tool_gets_ranges_without_the_profiler(self) -> None:
        result = self.run_hop(NVTX_INJECTION64_PATH=os.environ["PLAIT_MOCK_NVTX"])
        self.assertEqual(result.stderr, "")
        self.assertIn("nvtx domain Plait\n", result.stdout)
        self.assertRegex(result.stdout, r"nvtx push .*hop.*\nnvtx pop\n")
        self.assertEqual(result.stdout.count("nvtx push"), result.stdout.count("nvtx pop"))


if __name__ == "__main__":
    unittest.main()
