"""Puts the benchmarks' output into the tables of docs/benchmarks.md and into the README's chart.

Each table, and the chart, says which commit and hardware gave it. One that lacks a result is left
as it was, and the exit status is then 1.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from chart import Bar, draw
from results import Missing, Results
from tables import BACKENDS, CHART, TABLES, Line, Table

ROOT = Path(__file__).resolve().parents[2]
Wanted = TypeVar("Wanted")
Found = TypeVar("Found")


def markdown(table: Table, lines: list[Line], commit: str) -> str:
    rows = ["| " + " | ".join(column.rstrip(":") for column in table.columns) + " |"]
    rows += ["|" + "".join("--:|" if column[-1] == ":" else "---|" for column in table.columns)]
    rows += ["| " + " | ".join(line.cells) + " |" for line in lines]
    adapters = dict.fromkeys(adapter for line in lines for adapter in line.adapters)
    return "\n".join([*rows, "", f"*Commit {commit}, on {' and '.join(adapters)}.*\n"])


def with_table(page: str, heading: str, table: str) -> str:
    """Replaces the table under that heading, and its caption."""
    place = rf"(?m)^#+ {re.escape(heading)}\n(?:[^#|\n].*\n|\n)*((?:\|.*\n)+(?:\n\*Commit .*\n)?)"
    if not (found := re.search(place, page)):
        sys.exit(f"benchmarks.md has no table under the heading '{heading}'")
    return page[: found.start(1)] + table + page[found.end(1) :]


class Publisher:
    def __init__(self, results: Results, commit: str, partial: bool) -> None:
        self.results, self.commit, self.partial = results, commit, partial
        self.complete = True

    def gather(
        self, name: str, rows: Iterable[Wanted], look_up: Callable[[Wanted], Found]
    ) -> list[Found]:
        """Gives nothing if a row is missing, unless a part is enough."""
        found, missing = [], []
        for row in rows:
            try:
                found.append(look_up(row))
            except Missing as error:
                missing.append(str(error))
        if not missing:
            return found
        self.complete = False
        outcome = "was written without" if self.partial and found else "was left, for lack of"
        print(f"'{name}' {outcome}: {'; '.join(missing)}", file=sys.stderr)
        return found if self.partial else []

    def write_tables(self, path: Path) -> None:
        page = path.read_text(encoding="utf-8")
        for heading, table in TABLES.items():
            if lines := self.gather(heading, table.rows, lambda row: row.line(self.results)):
                page = with_table(page, heading, markdown(table, lines, self.commit))
        path.write_text(page, encoding="utf-8")

    def write_chart(self, path: Path) -> None:
        parts = {}
        for backend, rows in CHART.items():
            pairs = self.gather(path.name, rows, lambda row: (row, row.result(self.results)))
            if not pairs:
                return
            title = f"{BACKENDS[backend]}: {pairs[0][1].adapter}, at commit {self.commit}"
            parts[title] = [
                Bar(row.name(found), found.speedup, re.split("[ ,']", found.peer)[0])
                for row, found in pairs
            ]
        path.write_text(draw(parts), encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 bench/publish", description=__doc__)
    add = parser.add_argument
    add("outputs", nargs="*", type=Path, help="files of what the benchmarks printed, oldest first")
    add("--groups", action="store_true", help="print the groups to run, beside bench/wide.py")
    add("--commit", help="the commit that was measured (default: HEAD)")
    add("--partial", action="store_true", help="also write tables that lack some of their rows")
    add("--docs", type=Path, default=ROOT / "docs", help="the manual's folder")
    options = parser.parse_args()
    if options.groups:
        rows = [row for table in TABLES.values() for row in table.rows]
        print(*sorted({group for row in rows for group in row.groups}), sep="\n")
        return 0
    if not options.outputs:
        parser.error("name at least one file of output")
    results = Results()
    for path in options.outputs:
        if not path.is_file():
            parser.error(f"{path} is no file")
        results.read(path.read_text(encoding="utf-8", errors="replace").splitlines())
    head = ["git", "rev-parse", "--short", "HEAD"]
    commit = options.commit or subprocess.check_output(head, cwd=ROOT, text=True).strip()
    publisher = Publisher(results, commit, options.partial)
    publisher.write_tables(options.docs / "benchmarks.md")
    publisher.write_chart(options.docs / "images/jobs.svg")
    return 0 if publisher.complete else 1


if __name__ == "__main__":
    sys.exit(main())
