"""Runs a page's Python, whole programs and shell commands, in their order: run_page.py PAGE.md

The working directory holds the page's files, and `include` and `build` as a checkout does.
"""

import contextlib
import io
import os
import subprocess
import sys
from pathlib import Path

from manual import Block, Page, read


def output_of(*command: str, fails: bool = False) -> str:
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if (result.returncode != 0) != fails:
        sys.exit(f"{' '.join(command)}\nended with status {result.returncode}:\n{result.stdout}")
    return result.stdout


def run_program(block: Block) -> str:
    compilers = {
        "c": [os.environ.get("CC", "cc"), "-std=c99", "-pedantic"],
        "cpp": [os.environ.get("CXX", "c++"), "-std=c++20"],
    }
    command = [*compilers[block.language], "-Wall", "-Werror", "-Iinclude", block.file]
    if block.not_run:
        return output_of(*command, "-fsyntax-only")
    output_of(*command, "-Lbuild/lib", "-lplait", "-Wl,-rpath,build/lib", "-o", block.name)
    return output_of(f"./{block.name}")


def run_python(page: Page, block: Block, names: dict[str, object]) -> str:
    code = compile("\n" * (block.line - 1) + block.code, page.path, "exec")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if not block.not_run:
            exec(code, names)
    return printed.getvalue()


def main() -> None:
    page = read(Path(sys.argv[1]))
    commands = "".join(block.code for block in page.blocks() if block.file == "run.sh")
    # A program that the page's own commands build is left to them.
    programs = {
        block.line: block
        for file, block in page.files().items()
        if block.is_program and file not in commands
    }
    names: dict[str, object] = {"__name__": "__main__"}
    output = ""
    for block in page.blocks():
        if block.line in programs:
            output = run_program(programs[block.line])
        elif block.language == "sh" and block.name:
            output = output_of("sh", "-ec", block.code, fails=block.name == "fails")
        elif block.language == "python" and not block.source:
            names["output"] = output
            output = run_python(page, block, names) or output
        elif block.file == "output.text" and output != block.code:
            sys.exit(f"{page.path}:{block.line}: the output is instead\n{output}")


if __name__ == "__main__":
    main()
