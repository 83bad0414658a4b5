#!/usr/bin/env python3
"""Installs the dependencies of pins.toml into .deps, without root.

Only the files that pins.lock names are taken, and each must have the hash that it gives. pip
fetches from PyPI, py-rattler from conda-forge, and apt-get from Debian.

Each folder has a stamp, written last, that records what it was made from. A run that finds every
stamp current does nothing; an interrupted one is redone. Each also has its packages' licence texts,
in licenses/PACKAGE, which an installation of Plait passes on.
"""

import argparse
import asyncio
import fcntl
import functools
import hashlib
import importlib
import json
import platform
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import ModuleType

SCRIPTS = Path(__file__).resolve().parent
DEPS = (SCRIPTS.parent / ".deps").resolve()
LOCK = SCRIPTS / "pins.lock"
CHANNEL = "conda-forge"
PIP = [sys.executable, "-m", "pip"]
# Only native files are taken from `wheels`, so the wheel for one fixed Python serves everybody.
WHEEL_OPTIONS = ["--no-deps", "--only-binary=:all:", "--python-version=3.11"]

Hashes = dict[str, list[str]]
"""For each package, the SHA-256 of the files that may be taken for it."""


class SetupError(Exception):
    """A failure that the message explains."""


@dataclass
class Dependency:
    """One table of pins.toml, with its entry in pins.lock."""

    group: str
    conda: list[str] = field(default_factory=list)
    pip: list[str] = field(default_factory=list)
    wheels: list[str] = field(default_factory=list)
    debian: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    unless: list[str] = field(default_factory=list)
    locked_for: list[str] = field(default_factory=list)
    hashes: Hashes = field(default_factory=dict)

    def wanted(self) -> list[str]:
        """What pins.lock has to cover."""
        return self.conda + self.pip + self.wheels + [name for name in self.debian if "=" in name]

    def stamp(self) -> str:
        # Installed Python packages work only with the interpreter that they were chosen for.
        python = sys.implementation.cache_tag if self.pip else None
        return json.dumps([asdict(self), python], sort_keys=True)

    def conda_platform(self) -> str:
        named = [word for word in self.conda if word.startswith("--platform=")]
        return named[0].partition("=")[2] if named else "linux-64"

    def is_on_machine(self) -> bool:
        return any(Path(x).is_file() if "/" in x else shutil.which(x) for x in self.unless)


def read_pins() -> dict[str, Dependency]:
    tables = tomllib.loads((SCRIPTS / "pins.toml").read_text())
    locked = tomllib.loads(LOCK.read_text())
    return {name: Dependency(**table, **locked.get(name, {})) for name, table in tables.items()}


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
def apt_for(suite: str, scratch: Path, kind: str = "deb") -> list[str]:
    """apt-get for another suite alone, on the mirror that the machine uses."""
    main = ["--format", "$(REPO_URI)", "Label: Debian", "Component: main"]
    mirror = run(*apt(scratch), "indextargets", *main).split()[0]
    folder, sources = scratch / f"{kind}-{suite}", scratch / f"{kind}-{suite}.list"
    (folder / "partial").mkdir(parents=True)
    sources.write_text(f"{kind} {mirror} {suite} main\n")
    command = ["apt-get", f"-oDir::State::Lists={folder}", f"-oDir::Cache={folder}"]
    command += [f"-oDir::Etc::SourceList={sources}", f"-oDir::Etc::SourceParts={folder}/partial"]
    run(*command, "update")
    return command


def download_debian(packages: list[str], into: Path, scratch: Path) -> list[Path]:
    names = {package.removesuffix("+") for package in packages if "/" not in package}
    try:
        for package in packages:
            if package.startswith("src:"):
                source = apt_for(package.partition("/")[2], scratch, "deb-src")
                name = package.removeprefix("src:").partition("/")[0]
                run(*source, "source", "--download-only", name, cwd=into)
            elif suite := package.partition("/")[2]:
                run(*apt_for(suite, scratch), "download", package, cwd=into)
        if whole := [package for package in packages if package.endswith("+")]:
            plan = run(*apt(scratch), "install", "--simulate", "--no-install-recommends", *whole)
            names |= {line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")}
        if names:
            run(*apt(scratch), "download", *sorted(names), cwd=into)
    except (SetupError, FileNotFoundError) as error:
        advice = f"On a system other than Debian 12, install its own {', '.join(packages)}."
        raise SetupError(f"{error}\n{advice}") from error
    return sorted([*into.glob("*.deb"), *into.glob("*.orig.tar.?z")])


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def unpack_debian(dependency: Dependency, into: Path, scratch: Path) -> None:
    packages = download_debian(dependency.debian, into, scratch)
    found = set(map(sha256, packages))
    for name, hashes in dependency.hashes.items():
        if found.isdisjoint(hashes):
            raise SetupError(f"{name} does not have the hash that {LOCK.name} gives")
    for package in packages:
        if package.suffix == ".deb":
            run("dpkg-deb", "--extract", package, into)
        else:
            run("tar", "--extract", "--no-same-owner", "--file", package, cwd=into)


def requirements(hashes: Hashes, scratch: Path) -> list[str | Path]:
    """The options with which pip takes exactly those files."""
    path = scratch / "requirements.txt"
    lines = (" --hash=sha256:".join([name, *files]) for name, files in hashes.items())
    path.write_text("\n".join(lines))
    return ["--require-hashes", "--requirement", path]


def install_pip(hashes: Hashes, into: Path, scratch: Path) -> None:
    options = ["--no-deps", "--only-binary=:all:"]
    run(*PIP, "install", *options, "--target", into, *requirements(hashes, scratch))


def unpack_wheels(dependency: Dependency, into: Path, scratch: Path) -> None:
    options = WHEEL_OPTIONS + [word for word in dependency.wheels if word.startswith("--")]
    run(*PIP, "download", *options, "--dest", into, *requirements(dependency.hashes, scratch))
    for wheel in into.glob("*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(into)


@functools.cache
def load_rattler(deps: Path, scratch: Path) -> ModuleType:
    """The conda client, which is itself a table of pins.toml."""
    provide("rattler", read_pins()["rattler"], deps, scratch)
    sys.path.insert(0, str(deps / "rattler"))
    return importlib.import_module("rattler")


def install_conda(dependency: Dependency, prefix: Path, scratch: Path) -> None:
    rattler = load_rattler(prefix.parent, scratch)
    channel = rattler.Channel(CHANNEL).base_url
    records = []
    for path, (digest,) in dependency.hashes.items():  # SUBDIR/NAME-VERSION-BUILD.conda
        subdir, file = path.split("/")
        name, version, build = file.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
        package = rattler.PackageRecord(
            name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(digest)
        )
        records.append(rattler.RepoDataRecord(package, file, channel + path, channel))
    try:
        asyncio.run(
            rattler.install(
                records,
                prefix,
                cache_dir=scratch / "conda",
                platform=rattler.Platform(dependency.conda_platform()),
                show_progress=False,
            )
        )
    except importlib.import_module("rattler.exceptions").InstallerError as error:
        raise SetupError(error) from error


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
    (folder / "licenses").mkdir(parents=True)
    for name, path in texts.items():
        if path.is_dir():
            shutil.copytree(path, folder / "licenses" / name)
        elif path.is_file():
            (folder / "licenses" / name).mkdir()
            shutil.copy(path, folder / "licenses" / name)


def install(dependency: Dependency, folder: Path, scratch: Path) -> None:
    unpacked = Path(tempfile.mkdtemp(dir=scratch))
    if dependency.conda:
        install_conda(dependency, folder, scratch)
    elif dependency.pip:
        install_pip(dependency.hashes, folder, scratch)
    elif dependency.wheels:
        unpack_wheels(dependency, unpacked, scratch)
    else:
        unpack_debian(dependency, unpacked, scratch)
    take_files(dependency.files, unpacked, folder)
    keep_licenses(unpacked, folder)


def provide(name: str, dependency: Dependency, deps: Path, scratch: Path) -> None:
    """Installs one table, unless its folder is current or the machine has its own."""
    folder = deps / name
    stamp = folder / ".stamp"
    if dependency.is_on_machine() or (stamp.exists() and stamp.read_text() == dependency.stamp()):
        return
    print(f"Installing {deps.name}/{name}", file=sys.stderr)
    if folder.is_symlink():  # What it points to is somebody else's.
        folder.unlink()
    stamp.unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        install(dependency, folder, scratch)
    except SetupError as error:
        sys.exit(f"Could not install {deps.name}/{name}: {error}")
    stamp.write_text(dependency.stamp())


def main() -> None:
    tables = read_pins()
    groups = sorted({dependency.group for dependency in tables.values()})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", metavar="GROUP", help=", ".join(groups))
    parser.add_argument("--only", action="store_true", help="the names are of tables, not groups")
    parser.add_argument("--into", type=Path, default=DEPS, metavar="FOLDER", help="not .deps")
    options = parser.parse_args()
    known = list(tables) if options.only else groups
    for name in options.names:
        if name not in known:
            parser.error(f"'{name}' is not one of {', '.join(known)}")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit("The pins are for x86-64 Linux. List your own copies in CMAKE_PREFIX_PATH.")
    if changed := [name for name, table in tables.items() if table.wanted() != table.locked_for]:
        sys.exit(f"{LOCK.name} is out of date for {', '.join(changed)}. Run scripts/lock.py.")

    deps = options.into.resolve()
    deps.mkdir(parents=True, exist_ok=True)
    with (deps / ".lock").open("w") as lock, tempfile.TemporaryDirectory(dir=deps) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, dependency in tables.items():
            if (name if options.only else dependency.group) in options.names:
                provide(name, dependency, deps, Path(scratch))


if __name__ == "__main__":
    main()
