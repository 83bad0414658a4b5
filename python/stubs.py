"""Writes the package's stubs from the built module: `scripts/build build plait_python_stubs`."""

import argparse
import difflib
import inspect
import sys
from pathlib import Path
from types import ModuleType

import plait
from nanobind.stubgen import StubGen

HEADER = "# Made from the compiled module by python/stubs.py.\n\n"
MENDS = {
    # Within Buffer, `numpy` is the method.
    "import numpy.typing\n": "from numpy.typing import ArrayLike, DTypeLike, NDArray\n",
    "numpy.typing.": "",
    "os.PathLike": "os.PathLike[str]",
}


class Generator(StubGen):
    """Also takes what is bound without nanobind, whose docstring starts with its signature."""

    def put(self, value: object, name: str | None = None, parent: object | None = None) -> None:
        if name and name.startswith("_") and not name.startswith(("__", "_repr_")):
            return
        attribute = inspect.isgetsetdescriptor(value)
        direct = attribute or inspect.isbuiltin(value) or type(value) is type(str.join)
        signature, _, doc = (value.__doc__ or "").partition("\n\n") if direct else ("", "", "")
        if not signature.startswith(f"{name}(") or " -> " not in signature:
            super().put(value, name, parent)
            return
        if attribute:
            self.write_ln("@property")
        self.write_ln(f"def {signature}:")
        self.depth += 1
        self.put_docstr(doc)
        self.depth -= 1
        self.write_ln("")


def stub_of(module: ModuleType) -> str:
    generator = Generator(module=module, include_private=True, quiet=True)
    generator.put(module)
    stub = generator.get()
    for old, new in MENDS.items():
        stub = stub.replace(old, new)
    return HEADER + stub


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a stub is out of date")
    check = parser.parse_args().check
    for module in (plait._core, plait.ops):
        path = Path(__file__).parent / f"{module.__name__.replace('.', '/')}.pyi"
        stub = stub_of(module)
        if not check:
            path.write_text(stub)
        elif stub != path.read_text():
            print(*difflib.unified_diff(path.read_text().split("\n"), stub.split("\n")), sep="\n")
            sys.exit(f"{path} is out of date; build the target plait_python_stubs")


if __name__ == "__main__":
    main()
