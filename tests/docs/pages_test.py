"""Checks the manual's links, sees that no block goes untested, and runs what needs no C++ test.

Usage: pages_test.py BUILD_FOLDER [UNITTEST_ARGUMENT...]
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from manual import COMPILED, LANGUAGES, PAGES, README, ROOT, Page, folder_of, read

HERE = Path(__file__).resolve().parent
TESTS = "".join(path.read_text() for path in HERE.glob("*_test.cpp"))


def broken_links(page: Page) -> list[str]:
    broken = []
    for link in page.links():
        if re.match(r"https?://", link):
            continue
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        if not target.exists():
            broken.append(f"{link}: there is no such file")
        elif anchor and anchor not in (read(target) if name else page).anchors():
            broken.append(f"{link}: there is no such heading")
    return broken


def is_excerpt(code: str, source: Path) -> bool:
    lines = (line.strip() for line in source.read_text().splitlines())
    return all(line.strip() in lines for line in code.splitlines() if line.strip())


def untested_blocks(page: Page) -> list[str]:
    faults = []
    if stray := re.search(r"(?m)^ *(```|~~~|<!--).*", page.prose()):
        faults.append(f"'{stray[0]}' belongs to no block")
    for block in page.blocks():
        if block.language not in LANGUAGES:
            faults.append(f"line {block.line}: '{block.language}' is none of {LANGUAGES}")
        elif block.source:
            if not is_excerpt(block.code, ROOT / block.source):
                faults.append(f"line {block.line}: {block.source} lacks these lines")
        elif block.language in COMPILED and not block.name.isidentifier():
            faults.append(f"line {block.line}: the block needs a name")
    test = re.search(rf"(?ms)^TEST_P\(Manual, {page.name}\) .*?^}}", TESTS)
    users = (test[0] if test else "") + "".join(block.code for block in page.blocks())
    for file, block in page.files().items():
        if block.source or block.is_program:
            continue
        if block.language == "cpp":
            used = (test or block.not_run) and f'#include "{page.name}/{block.name}.inc"' in TESTS
        elif block.language == "glsl":
            used = f"{page.name}/{file}" in (HERE / "CMakeLists.txt").read_text()
        else:
            used = block.language != "c" and file in users
        if not used:
            faults.append(f"line {block.line}: no test uses {file}")
    return faults


class Text(unittest.TestCase):
    def test_links_resolve(self) -> None:
        for page in [*PAGES, read(ROOT / "CHANGELOG.md"), read(ROOT / "NOTICE.md")]:
            with self.subTest(page.path.name):
                self.assertEqual(broken_links(page), [])

    def test_the_code_mentions_only_pages_that_exist(self) -> None:
        folders = (
            "bench",
            "cli",
            "cmake",
            "examples",
            "include",
            "python",
            "scripts",
            "src",
            "tests",
        )
        for path in (path for folder in folders for path in (ROOT / folder).rglob("*")):
            if path.is_file() and path.suffix != ".pyc":
                for page in re.findall(r"docs/[a-z0-9-]+\.md", path.read_text(errors="replace")):
                    self.assertTrue((ROOT / page).exists(), f"{path} mentions {page}")

    def test_every_block_is_tested(self) -> None:
        for page in PAGES:
            with self.subTest(page.path.name):
                self.assertEqual(untested_blocks(page), [])

    def test_the_readme_lists_each_page_once(self) -> None:
        table = Page(README.path, README.text.partition("## Documentation")[2])
        listed = [link for link in table.links() if link.startswith("docs/")]
        self.assertEqual(sorted(listed), sorted(f"docs/{page.path.name}" for page in PAGES[1:]))

    def test_the_checks_find_faults(self) -> None:
        for text, fault in [
            ("[a](absent.md)", "no such file"),
            ("[a](ordering.md#absent)", "no such heading"),
            ("[a](#b)\n```sh\n# b\n```", "no such heading"),
            ("```cpp\nf();\n```", "needs a name"),
            ("- a\n  ~~~slang\n  f();\n  ~~~", "needs a name"),
            ("```c++\nf();\n```", "is none of"),
            ("```\nf();\n```", "is none of"),
            ("```cpp new\nf();\n```", "no test uses new.cpp"),
            ("```c new\nf();\n```", "no test uses new.c"),
            ("```slang new\nvoid f() {}\n```", "no test uses new.slang"),
            ("```cpp new\nf();", "belongs to no block"),
            ("<!-- not run -->\n```python\nf()\n```", "belongs to no block"),
            ("<!-- from README.md -->\n```cpp\nf();\n```", "lacks these lines"),
        ]:
            with self.subTest(text):
                page = Page(ROOT / "docs/memory.md", text)
                self.assertIn(fault, "".join(broken_links(page) + untested_blocks(page)))


class Code(unittest.TestCase):
    """Each page runs in a process and a folder of its own."""

    def test_pages_run(self) -> None:
        for page in filter(Page.runs_alone, PAGES):
            with self.subTest(page.path.name), tempfile.TemporaryDirectory() as scratch:
                if os.environ.get("PLAIT_TEST_PYTHON") == "0" and "import plait\n" in page.text:
                    self.skipTest("the build has no Python package")
                for file, code in folder_of(page).items():
                    Path(scratch, file).write_text(code)
                Path(scratch, "include").symlink_to(ROOT / "include")
                Path(scratch, "build").symlink_to(BUILD)
                result = subprocess.run(
                    [sys.executable, "-B", HERE / "run_page.py", page.path],
                    cwd=scratch,
                    env=os.environ | {"PLAIT_DEVICE": "cpu"},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    check=False,
                )
                self.assertEqual(result.returncode, 0, result.stdout)


if __name__ == "__main__":
    BUILD = Path(sys.argv.pop(1)).resolve()
    unittest.main()
