"""exports_test.py LIBRARY VERSION: what the shared library exports, and under which versions."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

LIBRARY, VERSION = sys.argv[1:]
MAJOR, MINOR, _ = VERSION.split(".")
CXX_VERSION = f"PLAIT_{MAJOR}.{MINOR}"
INCLUDE = Path(__file__).resolve().parents[2] / "include"


def output(*command: str) -> str:
    return subprocess.check_output(command, text=True)


def exports() -> dict[str, str]:
    """Each symbol's version, by its demangled name."""
    listing = output("nm", "--dynamic", "--defined-only", "--demangle", LIBRARY)
    rows = [line.split(" ", 2)[2].partition("@@") for line in listing.splitlines()]
    return {name: version for name, _, version in rows if name not in ("PLAIT_C", CXX_VERSION)}


def public_text(pattern: str) -> str:
    text = "\n".join(path.read_text() for path in INCLUDE.rglob(pattern))
    return re.sub(r"//.*|/\*[\s\S]*?\*/", "", text)


class Exports(unittest.TestCase):
    symbols = exports()

    def test_every_name_is_from_a_public_header(self) -> None:
        public = set(re.findall(r"\w+", public_text("*.h*")))
        for symbol in self.symbols:
            name = re.sub(r"^(typeinfo|typeinfo name|vtable|guard variable) for ", "", symbol)
            self.assertRegex(name, r"^plait(::|_)")
            path = re.split(r"[^\w:~]", name)[0]
            self.assertLessEqual(set(re.findall(r"\w+", path)), public, symbol)

    def test_every_c_function_is_there(self) -> None:
        declared = set(re.findall(r"\b(plait_\w+)\((?!\*)", public_text("*.h")))
        self.assertEqual({name for name in self.symbols if name.startswith("plait_")}, declared)

    def test_errors_can_be_caught_by_their_type(self) -> None:
        self.assertIn("typeinfo for plait::Error", self.symbols)
        self.assertIn("typeinfo name for plait::Error", self.symbols)

    def test_every_symbol_has_its_version(self) -> None:
        self.assertIn("plait::version()", self.symbols)
        for name, version in self.symbols.items():
            self.assertEqual(version, "PLAIT_C" if name.startswith("plait_") else CXX_VERSION, name)

    def test_the_file_has_its_version(self) -> None:
        self.assertEqual(Path(LIBRARY).name, f"libplait.so.{VERSION}")
        self.assertIn(f"[libplait.so.{MAJOR}]", output("readelf", "--dynamic", LIBRARY))

    def test_it_needs_only_the_languages_libraries(self) -> None:
        for name in re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", LIBRARY)):
            self.assertRegex(name, r"^(ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+|\w+san)\.so)")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
