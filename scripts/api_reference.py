"""Writes the pages of the API reference, for scripts/build-site.

The page of a header or a stub has that file's own path, so the manual links to it by linking to
the file. Doxygen reads the headers and AutoAPI the stubs, both from edited copies.
"""

import ast
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STUBS = {"plait": "python/plait/_core.pyi", "plait.ops": "python/plait/ops.pyi"}
FOLDERS = {"": "C++", "ops": "C++ operations", "hal": "C++ back-end contract"}
NAMESPACE = r"namespace plait(::ops|::hal)?"

DOXYGEN = """
INPUT = include
RECURSIVE = YES
EXTRACT_ALL = YES
TYPEDEF_HIDES_STRUCT = YES
EXCLUDE_SYMBOLS = plait::detail plait::detail::*
HIDE_FRIEND_COMPOUNDS = YES
MACRO_EXPANSION = YES
SEARCH_INCLUDES = NO
PREDEFINED = PLAIT_API=
AUTOLINK_SUPPORT = NO
GENERATE_HTML = NO
GENERATE_LATEX = NO
GENERATE_XML = YES
XML_PROGRAMLISTING = NO
QUIET = YES
WARN_AS_ERROR = FAIL_ON_WARNINGS
"""


def read(name: str | Path) -> str:
    return (ROOT / name).read_text(encoding="utf-8")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def escaped(text: str) -> str:
    """So that Tensor<T, N> is not taken for HTML."""
    return re.sub(r"`[^`]*`|<", lambda found: found[0] if found[0] != "<" else r"\<", text)


def with_shared_comments(header: str) -> str:
    """A plain comment describes each of the functions that follow it, up to a blank line."""
    lines: list[str] = []
    shared: list[str] = []
    indent = previous = ""
    for line in header.splitlines():
        if comment := re.fullmatch(r"( *)// (?!-)(.*)", line):
            shared = [*shared, comment[2]] if previous.lstrip().startswith("// ") else [comment[2]]
            indent = comment[1]
        elif line.startswith("#") or not (line or previous.lstrip().startswith("// ")):
            shared = []
        elif re.match(indent + r"[\w\[].*\(", line) and re.search(r"[;}]$|//|^$", previous):
            lines += [f"{indent}/// {escaped(text)}" for text in shared]
        code, mark, text = re.split(r"(///<?|$)", line, maxsplit=1)
        lines.append(code + mark + escaped(text))
        previous = line
    return "\n".join(lines) + "\n"


def simplified(header: str) -> str:
    """Without separators of digits and anonymous unions, which the tools garble."""
    header = re.sub(r"(?<=\d)'(?=\d)", "", header)
    return re.sub(r"(?ms)^( +)union \{\n(.*?)^\1\};\n", r"\2", header)


def with_groups(header: str, name: str) -> tuple[str, dict[str, str]]:
    """Puts the declarations into Doxygen's groups, and also returns the heading of each group.

    A C++ header is one group. The C header has one for each line that starts with `// ----`.
    """
    headings: dict[str, str] = {}

    def begin(heading: str) -> str:
        group = f"{name}_{len(headings)}"
        headings[group] = heading
        return f"\n/// @defgroup {group} {group}\n/// @{{\n"

    end = "\n/// @}\n"
    header = re.sub(rf"(?m)^{NAMESPACE} {{$", lambda found: found[0] + begin(""), header)
    header = re.sub(rf"(?m)^}}  // {NAMESPACE}$", lambda found: end + found[0], header)
    first, *sections = re.split(r"(?m)^// ---- (.*)$", header)
    pairs = zip(sections[::2], sections[1::2], strict=True)
    return first + "".join(begin(heading) + body + end for heading, body in pairs), headings


def header_page(name: Path, headings: dict[str, str]) -> str:
    """The header's opening comment is Markdown, in which docs/PAGE.md is a link."""
    header, short = read(name), name.relative_to("include")
    opening = re.match(r"(//.*\n)*", header)
    text = escaped(re.sub(r"(?m)^// ?", "", opening[0] if opening else ""))
    text = re.sub(r"docs/[\w-]+\.md", r"[](/\g<0>)", text)
    page = [f"# {short.relative_to('plait')}", f"`#include <{short}>`", text]
    for group, heading in headings.items():
        title, _, remark = heading.partition(". ")
        page += [f"## {title}", remark] if title else []
        page += [f"```{{doxygengroup}} {group}\n:content-only:\n:members:\n:undoc-members:\n```"]
    for macro in re.findall(r"(?m)^///.*\n#define (\w+)", header):
        page += [f"```{{doxygendefine}} {macro}\n```"]
    return "\n\n".join(page) + "\n"


def for_breathe(xml: str) -> str:
    """Rewrites two things of Doxygen's that Breathe gets wrong."""
    # It puts a name between the type and the arguments, so `(*)` must open around that.
    xml = re.sub(r"\(\*\)(</type>\s*<definition>.*</definition>\s*<argsstring>)", r"(*\1)", xml)
    # It leaves out the namespace of what stands in a group.
    if 'kind="group">' in xml:
        xml = re.sub(r"<name>\w+</name>(\s*<qualifiedname>(.*)</)", r"<name>\2</name>\1", xml)
    return xml


def stage_headers(source: Path) -> list[str]:
    for path in ROOT.glob("include/plait/**/*.h*"):
        name = path.relative_to(ROOT)
        code, headings = with_groups(with_shared_comments(read(name)), re.sub(r"\W", "", str(name)))
        write(source.parent / name, simplified(code))
        if headings or read(name).startswith("//"):
            write(source / f"{name}.md", header_page(name, headings))
    doxygen = [str(ROOT / ".deps/doxygen/bin/doxygen"), "-"]
    subprocess.run(doxygen, input=DOXYGEN, text=True, cwd=source.parent, check=True)
    for path in source.parent.glob("xml/*.xml"):
        write(path, for_breathe(read(path)))

    indexes = {
        Path("include/plait", folder, "index.md"): title for folder, title in FOLDERS.items()
    }
    for index, title in indexes.items():
        listing = "```{toctree}\n:glob:\n:maxdepth: 2\n\n*.hpp\n```\n"
        write(source / index, f"# {title}\n\nEach header has a page.\n\n{listing}")
    return [*map(str, indexes), "C <include/plait/plait.h>"]


def pure_python_exports() -> str:
    """The classes and functions that the package takes from its modules in Python."""
    code = []
    for module, name in re.findall(
        r"from \.(\w+) import (\w+) as", read("python/plait/__init__.py")
    ):
        tree = ast.parse(read(f"python/plait/{module}.py"))
        code += [ast.unparse(node) for node in tree.body if getattr(node, "name", "") == name]
    return "\n".join(code)


def stage_stubs(source: Path) -> list[str]:
    """Users import all of plait._core from plait, so the reference shows it there."""
    for module, name in STUBS.items():
        stub = read(name) + (pure_python_exports() if module == "plait" else "")
        if module == "plait":
            stub = stub.replace(ast.get_docstring(ast.parse(stub)) or "", "", 1)
        stub = re.sub(r"(?m)^import plait.*\n|plait\._\w+\.", "", stub)
        write(source.parent / "stubs" / module.replace(".", "/") / "__init__.pyi", stub)
        options = ":members:\n   :undoc-members:\n   :special-members: __call__, __getitem__"
        listing = f"```{{eval-rst}}\n.. autoapimodule:: {module}\n   {options}\n```\n"
        write(source / f"{name}.md", f"# Python: {module}\n\n{listing}")
    return list(STUBS.values())


def stage(source: Path) -> list[str]:
    """Writes into `source` and beside it. Returns the pages that the navigation is to list."""
    return stage_headers(source) + stage_stubs(source)
