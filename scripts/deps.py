#!/usr/bin/env python3
"""Installs the dependencies pinned in pins.toml into .deps, without root.

Each folder has a stamp, written last, that records what it was made from. A run that finds every
stamp current does nothing; an interrupted one is redone. Each also has its packages' licence texts,
in licenses/PACKAGE, which an installation of Plait passes on.
"""

import argparse
import fcntl
import functools
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent
DEPS = (SCRIPTS.parent / ".deps").resolve()
RATTLER = "py-rattler==0.30.0"


class SetupError(Exception):
    """A failure that the message explains."""


@dataclass
class Dependency:
    """One table of pins.toml."""

    group: str
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    wheels: list[str] = field(default_factory=list)
    debian: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    unless: list[str] = field(default_factory=list)

    def stamp(self) -> str:
        # Installed Python packages work only with the interpreter that they were chosen for.
        python = sys.implementation.cache_tag if self.pip else None
        return json.dumps([asdict(self), python], sort_keys=True)

    def is_on_machine(self) -> bool:
        return any(Path(x).is_file() if "/" in x else shutil.which(x) for x in self.unless)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """Runs a command and returns its output, which is shown only if it fails."""
    words = [str(word) for word in command]
    result = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SetupError(f"`{' '.join(words)}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout


@functools.cache
def apt(scratch: Path) -> list[str]:
    """apt-get with package lists of our own: the system's may be absent, stale or read-only."""
    (scratch / "apt/partial").mkdir(parents=True)
    command = ["apt-get", f"-oDir::State::Lists={scratch}/apt", f"-oDir::Cache={scratch}/apt"]
    run(*command, "update")
    return command


@functools.cache
def apt_for(suite: str, scratch: Path) -> list[str]:
    """apt-get for another suite alone, on the mirror that the machine uses."""
    main = ["--format", "$(REPO_URI)", "Label: Debian", "Component: main"]
    mirror = run(*apt(scratch), "indextargets", *main).split()[0]
    folder, sources = scratch / suite, scratch / f"{suite}.list"
    (folder / "partial").mkdir(parents=True)
    sources.write_text(f"deb {mirror} {suite} main\n")
    command = ["apt-get", f"-oDir::State::Lists={folder}", f"-oDir::Cache={folder}"]
    command += [f"-oDir::Etc::SourceList={sources}", f"-oDir::Etc::SourceParts={folder}/partial"]
    run(*command, "update")
    return command


def unpack_debian(packages: list[str], into: Path, scratch: Path) -> None:
    if not shutil.which("apt-get"):
        raise SetupError(f"install your system's equivalent of Debian's {', '.join(packages)}")
    names = {package.removesuffix("+") for package in packages if "/" not in package}
    for package in packages:
        if suite := package.partition("/")[2]:
            run(*apt_for(suite, scratch), "download", package, cwd=into)
    if whole := [package for package in packages if package.endswith("+")]:
        plan = run(*apt(scratch), "install", "--simulate", "--no-install-recommends", *whole)
        names |= {line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")}
    if names:
        run(*apt(scratch), "download", *sorted(names), cwd=into)
    for package in into.glob("*.deb"):
        run("dpkg-deb", "--extract", package, into)


@functools.cache
def pip(scratch: Path) -> list[str | Path]:
    """Debian's Python comes without pip, but pip runs straight from its wheel."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    folder = Path(tempfile.mkdtemp(dir=scratch))
    unpack_debian(["python3-pip-whl"], folder, scratch)
    return [sys.executable, next(folder.rglob("pip-*.whl")) / "pip"]


def install_pip(packages: list[str], into: Path, scratch: Path) -> None:
    run(*pip(scratch), "install", "--only-binary=:all:", "--target", into, *packages)


def unpack_wheels(packages: list[str], into: Path, scratch: Path) -> None:
    # Only native files are taken, so any interpreter's wheel serves; ask for one that exists.
    options = ["--no-deps", "--only-binary=:all:", "--python-version=3.11"]
    run(*pip(scratch), "download", *options, "--dest", into, *packages)
    for wheel in into.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(into)


def install_conda(packages: list[str], prefix: Path, scratch: Path) -> None:
    if client := next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None):
        channel = ["--override-channels", "--channel", "conda-forge"]
        run(client, "create", "--yes", "--prefix", prefix, *channel, *packages)
        return
    rattler = scratch / "rattler"
    if not rattler.exists():
        install_pip([RATTLER], rattler, scratch)
    installer = SCRIPTS / "conda_install.py"
    run("env", f"PYTHONPATH={rattler}", sys.executable, installer, prefix, scratch, *packages)


def take_files(files: dict[str, str], source: Path, folder: Path) -> None:
    for destination, pattern in files.items():
        matches = sorted(source.glob(pattern))
        if not matches:
            raise SetupError(f"nothing in the packages matches {pattern}")
        for match in matches:
            path = folder / destination / (match.name if destination.endswith("/") else "")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(match, path)
            if path.parent.name != "include" and not path.is_symlink():
                path.chmod(0o755)


def keep_licenses(unpacked: Path, folder: Path) -> None:
    texts: dict[str, Path] = {}
    for record in folder.glob("conda-meta/*.json"):  # The texts stay in the client's cache.
        package = json.loads(record.read_text())
        texts[package["name"]] = Path(package.get("extracted_package_dir", ""), "info/licenses")
    for path in [*unpacked.glob("*.dist-info/licenses"), *folder.glob("*.dist-info/licenses")]:
        texts[path.parent.name.partition("-")[0]] = path
    for path in unpacked.glob("usr/share/doc/*/copyright"):
        texts[path.parent.name] = path
    (folder / "licenses").mkdir()
    for name, path in texts.items():
        if path.is_dir():
            shutil.copytree(path, folder / "licenses" / name)
        elif path.is_file():
            (folder / "licenses" / name).mkdir()
            shutil.copy(path, folder / "licenses" / name)


def install(dependency: Dependency, folder: Path, scratch: Path) -> None:
    if dependency.conda:
        install_conda(dependency.conda, folder, scratch)
    if dependency.pip:
        install_pip(dependency.pip, folder, scratch)
    unpacked = Path(tempfile.mkdtemp(dir=scratch))
    if dependency.wheels:
        unpack_wheels(dependency.wheels, unpacked, scratch)
    if dependency.debian:
        unpack_debian(dependency.debian, unpacked, scratch)
    take_files(dependency.files, unpacked, folder)
    keep_licenses(unpacked, folder)


def is_current(dependency: Dependency, folder: Path) -> bool:
    if dependency.group == "build" and not (folder / "licenses").is_dir():
        return False
    stamp = folder / ".stamp"
    return stamp.exists() and stamp.read_text() == dependency.stamp()


def main() -> None:
    tables = tomllib.loads((SCRIPTS / "pins.toml").read_text())
    groups = sorted({table["group"] for table in tables.values()})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="GROUP", help=", ".join(groups))
    parser.add_argument("--only", action="store_true", help="the names are of tables, not groups")
    parser.add_argument("--into", type=Path, default=DEPS, metavar="FOLDER", help="not .deps")
    options = parser.parse_args()
    known = list(tables) if options.only else groups
    for name in options.names:
        if name not in known:
            parser.error(f"'{name}' is not one of {', '.join(known)}")

    deps = options.into.resolve()
    deps.mkdir(parents=True, exist_ok=True)
    with (deps / ".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=deps) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, table in tables.items():
            dependency, folder = Dependency(**table), deps / name
            if (name if options.only else dependency.group) not in options.names:
                continue
            if dependency.is_on_machine() or is_current(dependency, folder):
                continue
            print(f"Installing {deps.name}/{name}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            try:
                install(dependency, folder, Path(scratch))
            except SetupError as error:
                sys.exit(f"Could not install {deps.name}/{name}: {error}")
            (folder / ".stamp").write_text(dependency.stamp())


if __name__ == "__main__":
    main()
