#!/usr/bin/env python3
"""Brings pins.lock up to date with pins.toml: finds the files that each changed table needs, down
to the packages that those depend on, and records their hashes. It installs nothing."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

import deps
from deps import Dependency, Hashes

OLDEST_GLIBC = "2.34"
PYTHONS = ("3.11", "3.12", "3.13", "3.14")


def find_wheels(arguments: list[str], scratch: Path) -> dict[str, tuple[str, str]]:
    """For each NAME==VERSION that pip would install, the address of its file and the hash."""
    report = scratch / "report.json"
    options: list[str | Path] = ["--dry-run", "--ignore-installed", "--report", report]
    deps.run(*deps.PIP, "install", *options, "--target", scratch / "unused", *arguments)
    wheels = {}
    for entry in json.loads(report.read_text())["install"]:
        package, file = entry["metadata"], entry["download_info"]
        name = f"{package['name'].lower()}=={package['version']}"
        wheels[name] = file["url"], file["archive_info"]["hashes"]["sha256"]
    return wheels


def lock_pip(packages: list[str], scratch: Path) -> Hashes:
    """The versions that suit the oldest Python, with their wheels for the later ones too."""
    binary = "--only-binary=:all:"
    wheels = find_wheels([binary, f"--python-version={PYTHONS[0]}", *packages], scratch)
    hashes = {name: [digest] for name, (_, digest) in wheels.items()}
    tag = "cp" + PYTHONS[0].replace(".", "")
    specific = [name for name, (url, _) in wheels.items() if f"-{tag}-{tag}-" in url]
    for python in PYTHONS[1:] if specific else ():
        later = find_wheels([binary, "--no-deps", f"--python-version={python}", *specific], scratch)
        for name, (_, digest) in later.items():
            hashes[name].append(digest)
    return hashes


def lock_conda(dependency: Dependency, scratch: Path) -> Hashes:
    rattler = deps.load_rattler(scratch, scratch)
    build = rattler.BuildString("0")
    platform = dependency.conda_platform()
    linux = (("__glibc", OLDEST_GLIBC), ("__linux", "5.10"), ("__unix", "0"))
    machine = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), build)
        for name, version in ((("__win", "10"),) if platform == "win-64" else linux)
    ]
    gateway = rattler.Gateway(cache_dir=scratch / "index")
    solving = rattler.solve(
        [deps.CHANNEL],
        [package for package in dependency.conda if not package.startswith("--")],
        gateway=gateway,
        platforms=[platform, "noarch"],
        virtual_packages=machine,
    )
    return {f"{one.subdir}/{one.file_name}": [one.sha256.hex()] for one in asyncio.run(solving)}


def lock_debian(package: str, scratch: Path) -> list[str]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    return [deps.sha256(file) for file in deps.download_debian([package], folder, scratch)]


def lock(dependency: Dependency, scratch: Path) -> Hashes:
    if dependency.conda:
        return lock_conda(dependency, scratch)
    if dependency.pip:
        return lock_pip(dependency.pip, scratch)
    if dependency.wheels:
        wheels = find_wheels(deps.WHEEL_OPTIONS + dependency.wheels, scratch)
        return {name: [digest] for name, (_, digest) in wheels.items()}
    return {package: lock_debian(package, scratch) for package in dependency.wanted()}


def write(tables: dict[str, Dependency]) -> None:
    lines = [
        "# The files of each table of pins.toml, with their SHA-256. scripts/lock.py writes this."
    ]
    for name, dependency in tables.items():
        if dependency.locked_for:
            lines += ["", f"[{name}]", f"locked_for = {json.dumps(dependency.locked_for)}"]
            for package, hashes in sorted(dependency.hashes.items()):
                lines.append(f"hashes.{json.dumps(package)} = {json.dumps(hashes)}")
    deps.LOCK.write_text("\n".join(lines) + "\n")


def main() -> None:
    tables = deps.read_pins()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TABLE", help="lock afresh, though unchanged")
    names = parser.parse_args().names
    if unknown := set(names) - set(tables):
        parser.error(f"pins.toml has no table named {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, dependency in tables.items():
            if dependency.wanted() == dependency.locked_for and name not in names:
                continue
            print(f"Locking {name}", file=sys.stderr)
            try:
                dependency.hashes = lock(dependency, Path(scratch))
            except deps.SetupError as error:
                sys.exit(f"Could not lock {name}: {error}")
            dependency.locked_for = dependency.wanted()
            write(tables)  # At once, since the conda client is installed from this file.
    write(tables)


if __name__ == "__main__":
    main()
