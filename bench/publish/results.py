"""Reads the text that the benchmarks print. Lines that are no results are passed over."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

HEADING = re.compile(r"(?P<group>\w+/[\w/-]+) on (?P<adapter>.+)")
FAILURE = re.compile(r"(?P<group>\w+/[\w/-]+) FAILED")
ROW = re.compile(
    r"  (?P<case>\S.*?) +(?P<time>[\d.]+(?:e[+-]\d+)?) (?P<unit>ns|us|ms)(?:/\w+)?(?= |$) *"
    r"(?:[\d.]+x (?:as fast as|the time of) (?P<peer>.+) \((?P<peer_time>[\d.e+-]+)\))?"
    r"(?:; target .*|without .*)?"
)
WIDE_HEADING = re.compile(
    r"(?P<backend>\w+)\S* on (?P<adapter>.+): \d+ of \d+ cases measured,"
    r" (?P<cases>\d+) counted, 0 failed"
)
WIDE_ROW = re.compile(
    r"  through C\+\+: geometric mean (?P<mean>[\d.]+)x, worst (?P<worst>[\d.]+)x"
)
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3}


class Missing(Exception):
    """The output lacks a result that was asked for."""


@dataclass(frozen=True)
class Result:
    adapter: str
    case: str
    seconds: float
    peer: str = ""
    peer_seconds: float = 0

    @property
    def speedup(self) -> float:
        return self.peer_seconds / self.seconds


@dataclass(frozen=True)
class WideResult:
    """The summary of bench/wide.py for one back end."""

    adapter: str
    cases: int
    mean: float
    worst: float


@dataclass
class Results:
    groups: dict[str, list[Result]] = field(default_factory=dict)
    wide: dict[str, WideResult] = field(default_factory=dict)

    def read(self, lines: Iterable[str]) -> None:
        """A later run of a group replaces an earlier one, and a group that failed is dropped."""
        rows: list[Result] = []
        adapter = ""
        wide = None
        for line in map(str.rstrip, lines):
            if found := HEADING.fullmatch(line):
                adapter, rows = found["adapter"], []
                self.groups[found["group"]] = rows
            elif found := FAILURE.match(line):
                self.groups.pop(found["group"], None)
            elif found := ROW.fullmatch(line):
                unit = SECONDS[found["unit"]]
                own, other = float(found["time"]) * unit, float(found["peer_time"] or 0) * unit
                rows.append(Result(adapter, found["case"], own, found["peer"] or "", other))
            elif wide and (found := WIDE_ROW.match(line)):
                figures = int(wide["cases"]), float(found["mean"]), float(found["worst"])
                self.wide[wide["backend"]] = WideResult(wide["adapter"], *figures)
            wide = WIDE_HEADING.fullmatch(line)

    def find(self, group: str, case: str = "", peer: str | None = "") -> Result:
        """The row against the fastest peer, among those that begin as the three arguments say.

        `case` and `peer` are regular expressions. With None for `peer`, the row needs none.
        """
        rows = [
            row
            for name, rows in self.groups.items()
            for row in rows
            if name.startswith(group) and re.match(case, row.case)
            if peer is None or (row.peer and re.match(peer, row.peer))
        ]
        if not rows:
            raise Missing(" ".join(filter(None, [group, case, peer and f"beside {peer}"])))
        return min(rows, key=lambda row: row.peer_seconds)
