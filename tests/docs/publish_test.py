"""Checks that bench/publish copies the benchmarks' figures into the manual faithfully."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from manual import ROOT

TIMES = "\N{MULTIPLICATION SIGN}"
START = """
cpu/startup on Some CPU, 4 threads
  start, from a bundle            999.9 us           ; target at most 20 ms: met
A line from some library
  start, warm cache                4.25 ms
  start, empty cache           1.25e+03 ms
"""


def whole_jobs() -> str:
    """Plait takes 10 us for everything, torch.compile 5 and JAX 40."""
    text = ""
    jobs = [f"{a}/{b}" for a in ("formula", "springs", "heat") for b in ("small", "large")]
    for backend in ("cuda", "cpu"):
        for job in [*jobs, "adam", "image", "paths"]:
            text += f"{backend}/jobs/{job} on Some {backend}\n"
            for peer, time in (("the plain list", 2), ("JAX", 40), ("torch.compile", 5)):
                text += f"  {job} on 2^16  10 us  {time / 10:.2f}x as fast as {peer} ({time})\n"
        text += f"{backend}/loops/solver on Some {backend}\n"
        for side in (256, 2048):
            text += f"  solving on {side}^2  1 ms  3.00x as fast as JAX's while_loop (3)\n"
    for group in ("cuda/compiled-gpt2", "cuda/llama/torch-tuned", "cpu/gpt2"):
        text += f"{group} on Some device\n  a token in f32  1 ms  4.00x as fast as PyTorch (4)\n"
    return text


class Publish(unittest.TestCase):
    def setUp(self) -> None:
        self.docs = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.docs / "images").mkdir()
        shutil.copy(ROOT / "docs/benchmarks.md", self.docs)
        self.before = self.page()

    def page(self) -> str:
        return (self.docs / "benchmarks.md").read_text(encoding="utf-8")

    def publish(self, output: str, *options: str) -> str:
        (self.docs / "output").write_text(output)
        command = [sys.executable, "-B", ROOT / "bench/publish", "--commit", "abc", *options]
        command += ["--docs", self.docs, self.docs / "output"]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1, "No output here has every result.")
        return result.stderr

    def test_one_table_is_rewritten_and_the_rest_stays(self) -> None:
        self.assertIn("'Jobs on the GPU' was left", self.publish(START))
        table = "| A bundle | 1 ms |\n| The cache | 4.25 ms |\n| Its source | 1.25 s |\n"
        head, found, tail = self.page().partition(
            f"{table}\n*Commit abc, on Some CPU, 4 threads.*\n"
        )
        self.assertTrue(found, self.page())
        self.assertTrue(self.before.startswith(head) and self.before.endswith(tail))
        self.assertEqual(self.page().count("*Commit"), self.before.count("*Commit"))

    def test_a_table_that_lacks_a_row_is_written_only_on_request(self) -> None:
        output = START.replace("warm", "cold")
        self.assertIn("cpu/startup .*warm", self.publish(output))
        self.assertEqual(self.page(), self.before)
        self.publish(output, "--partial")
        self.assertIn("| A bundle | 1 ms |\n| Its source | 1.25 s |\n", self.page())

    def test_a_group_with_wrong_results_is_not_published(self) -> None:
        self.publish(START + "cpu/startup FAILED: wrong result\n", "--partial")
        self.assertEqual(self.page(), self.before)

    def test_the_fastest_peer_is_shown(self) -> None:
        self.publish(
            "vulkan/lists on Some GPU\n"
            "  8 chains  2 us/dispatch  4.00x as fast as a slow peer (8)\n"
            "  8 chains  2 us/dispatch  2.00x the time of a fast peer (1); target 1x: MISSED\n",
            "--partial",
        )
        self.assertIn(f"| 8 chains | 2 µs | a fast peer | 1 µs | 0.50{TIMES} |", self.page())

    def test_the_chart_shows_losses_to_the_fastest_peer(self) -> None:
        self.publish(whole_jobs())
        self.assertIn("| Heat/small on 2¹⁶ floats | 10 µs | 2 µs | 5 µs | 40 µs |", self.page())
        texts = [each.text for each in ElementTree.parse(self.docs / "images/jobs.svg").iter()]
        bar = texts.index("Adam on 2¹⁶ floats")
        self.assertEqual(texts[bar + 1 : bar + 3], [f"0.50{TIMES}", "torch.compile"])
        self.assertIn("CUDA: Some cuda, at commit abc", texts)


if __name__ == "__main__":
    unittest.main()
