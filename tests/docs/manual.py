"""Reads the code blocks and the links of README.md and docs/*.md.

docs/testing.md says how a page marks its blocks.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMPILED = ("c", "cpp", "glsl", "slang")
LANGUAGES = (*COMPILED, "cmake", "python", "sh", "text", "wgsl")

BLOCK = re.compile(
    r"""
    (?: ^[ ]*<!--[ ](?: not[ ]run:[ ](?P<not_run>[^\n]+) | from[ ](?P<source>\S+) )[ ]-->\n )?
    ^(?P<indent>[ ]*)(?P<fence>`{3,}|~{3,})(?P<info>[^\n]*)\n
    (?P<code>.*?)
    ^[ ]*(?P=fence)[ ]*$
    |
    ^<!--[ ]python\n (?P<hidden>.*?) ^-->$
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Block:
    line: int  # Of its first line of code.
    language: str
    name: str
    code: str
    not_run: str = ""  # Why it is only compiled.
    source: str = ""  # The file that it is an excerpt of.

    @property
    def file(self) -> str:
        return f"{self.name}.{self.language}"

    @property
    def is_program(self) -> bool:
        return self.language in ("c", "cpp") and "int main(" in self.code


@dataclass(frozen=True)
class Page:
    path: Path
    text: str

    @property
    def name(self) -> str:
        return self.path.stem.lower().replace("-", "_")

    def blocks(self) -> Iterator[Block]:
        for found in BLOCK.finditer(self.text):
            group = "code" if found["hidden"] is None else "hidden"
            line = self.text.count("\n", 0, found.start(group)) + 1
            if group == "hidden":
                yield Block(line, "python", "", found["hidden"])
                continue
            language, _, name = found["info"].strip().partition(" ")
            code = re.sub(f"(?m)^{found['indent']}", "", found["code"])
            yield Block(line, language, name, code, found["not_run"] or "", found["source"] or "")

    def files(self) -> dict[str, Block]:
        """The named blocks, by file. Those of one name are joined, at the line of the last."""
        joined: dict[str, Block] = {}
        for block in self.blocks():
            if not block.name or block.language == "sh" or block.file == "output.text":
                continue
            code = block.code
            if block.language in ("c", "cpp"):
                code = f'#line {block.line} "{self.path.relative_to(ROOT)}"\n{code}'
            before = joined.get(block.file, replace(block, code=""))
            joined[block.file] = replace(
                block, code=before.code + code, not_run=before.not_run or block.not_run
            )
        return joined

    def fragments(self) -> list[Block]:
        """The C++ that is no whole program, and so needs a test to stand in."""
        return [b for b in self.files().values() if b.language == "cpp" and not b.is_program]

    def runs_alone(self) -> bool:
        """Whether it has anything for run_page.py."""
        return any(
            block.language == "python"
            or block.is_program
            or (block.language == "sh" and block.name)
            for block in self.blocks()
        )

    def prose(self) -> str:
        return BLOCK.sub("", self.text)

    def links(self) -> list[str]:
        prose = re.sub(r"`[^`\n]*`", "", self.prose())
        return re.findall(r"\]\(([^)\s]+)", prose) + re.findall(r"(?m)^\[[^]]+\]: (\S+)", prose)

    def anchors(self) -> set[str]:
        """As GitHub makes them of headings."""
        anchors: set[str] = set()
        for heading in re.findall(r"(?m)^#+ (.+)", self.prose()):
            words = re.sub(r"\]\([^)]*\)", "", heading.lower())
            anchor = plain = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            repeat = 0
            while anchor in anchors:
                repeat += 1
                anchor = f"{plain}-{repeat}"
            anchors.add(anchor)
        return anchors


def read(path: Path) -> Page:
    return Page(path, path.read_text(encoding="utf-8"))


README = read(ROOT / "README.md")
PAGES = [README, *map(read, sorted(ROOT.glob("docs/*.md")))]


def folder_of(page: Page) -> dict[str, str]:
    """The files that a page's code finds in its working directory."""
    blocks = {"saxpy.slang": README.files()["saxpy.slang"]} | page.files()
    return {file: block.code for file, block in blocks.items()}
