"""plait-heat-mpi under mpirun, against plait-heat."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

# Keeps MPICH to shared memory and the loopback interface, with either of its transports.
ENVIRONMENT = {
    **os.environ,
    "HYDRA_LAUNCHER": "fork",
    "HYDRA_IFACE": "lo",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "MPIEXEC_TIMEOUT": "240",
}
PROBLEM = ["--cells=35", "--tiles=3", "--rounds=15", "--steps=5"]


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, timeout=200, check=False
    )


def ranks(count: int, *flags: str) -> list[str]:
    return ["-n", str(count), "plait-heat-mpi", *flags]


def mpirun(*words: str) -> subprocess.CompletedProcess[str]:
    return run(os.environ.get("MPIEXEC", "mpirun"), *words)


class HeatAcrossRanks(unittest.TestCase):
    def report(self, result: subprocess.CompletedProcess[str]) -> dict[str, str]:
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertNotIn("Validation", result.stdout + result.stderr)
        return {line[:10].strip(): line[10:] for line in result.stdout.splitlines()}

    def assert_stops(self, result: subprocess.CompletedProcess[str], words: str) -> None:
        self.assertNotEqual(result.returncode, 0)
        self.assertEqual(result.stderr.count(words), 1, result.stderr)
        self.assertNotIn("checksum", result.stdout)

    def assert_matches(self, counts: list[int], *flags: str) -> None:
        alone = self.report(run("plait-heat", *flags))
        for count in counts:
            with self.subTest(count=count, flags=flags):
                split = self.report(mpirun(*ranks(count, *flags)))
                self.assertEqual(split["ranks"], str(count))
                self.assertEqual(split["checksum"], alone["checksum"])
                self.assertEqual(split["residual"], alone["residual"])

    def test_uneven_strips_match_one_process(self) -> None:
        self.assert_matches([1, 2, 3], "--device=cpu", *PROBLEM)

    def test_vulkan_matches_one_process(self) -> None:
        probe = run("plait-heat", "--device=vulkan", "--cells=1", "--rounds=1")
        if probe.returncode != 0:
            self.skipTest(probe.stderr)
        self.assert_matches([2], "--device=vulkan", *PROBLEM)

    def test_strips_of_one_row(self) -> None:
        self.assert_matches([3], "--device=cpu", "--cells=3", "--rounds=2")

    def test_the_checksum_tells_steps_apart(self) -> None:
        reports = [
            self.report(run("plait-heat", "--device=cpu", "--cells=8", f"--rounds={rounds}"))
            for rounds in (1, 2)
        ]
        self.assertNotEqual(reports[0]["checksum"], reports[1]["checksum"])

    def test_too_many_ranks_are_refused_once(self) -> None:
        self.assert_stops(mpirun(*ranks(3, "--cells=2")), "3 ranks cannot share 2 rows")

    def test_one_rank_that_cannot_start_stops_all(self) -> None:
        first = ranks(1, "--device=cpu")
        for flags, words in [
            (["--device=abacus"], "plait-heat-mpi: rank 1: "),
            (["--device=cpu", "--steps=3"], "must be those of rank 0"),
            (["--steps=0"], "--steps: Value 0 not in range"),
        ]:
            with self.subTest(flags=flags):
                self.assert_stops(mpirun(*first, ":", *ranks(1, *flags)), words)

    def test_one_rank_that_fails_while_the_others_wait_for_it_ends_all(self) -> None:
        with tempfile.TemporaryDirectory() as cache:
            broken = ["env", f"PLAIT_CXX={Path(cache, 'absent')}", f"PLAIT_CACHE_DIR={cache}"]
            last = ["-n", "1", *broken, "plait-heat-mpi", "--device=cpu"]
            result = mpirun(*ranks(2, "--device=cpu"), ":", *last)
        self.assert_stops(result, "plait-heat-mpi: rank 2: ")

    def test_help_is_printed_once(self) -> None:
        result = mpirun(*ranks(2, "--help"))
        self.assertEqual((result.returncode, result.stdout.count("--cells")), (0, 1))


if __name__ == "__main__":
    unittest.main()
