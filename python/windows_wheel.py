"""Packs a build for Windows as a wheel, in its folder dist/. pip cannot cross-compile one."""

import base64
import hashlib
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TAG = "cp312-abi3-win_amd64"


def metadata(version: str) -> dict[str, str]:
    """The text files of the .dist-info folder."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.4", "Name: plait", f"Version: {version}"]
    lines += [f"Summary: {project['description']}", f"License-Expression: {project['license']}"]
    lines += ["Requires-Python: >=3.12"]
    lines += [f"Requires-Dist: {package}" for package in project["dependencies"]]
    for extra, packages in project["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {package}; extra == "{extra}"' for package in packages]
    scripts = "".join(f"{name} = {entry}\n" for name, entry in project["scripts"].items())
    return {
        "METADATA": "\n".join(lines) + "\n",
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: plait\nRoot-Is-Purelib: false\nTag: {TAG}\n",
        "entry_points.txt": f"[console_scripts]\n{scripts}",
    }


def main(cmake: str, build: str, module: str, version: str) -> None:
    sources = [path for path in (ROOT / "python/plait").iterdir() if path.is_file()]
    files = {f"plait/{path.name}": path.read_bytes() for path in [*sources, Path(module)]}
    with tempfile.TemporaryDirectory() as prefix:
        install = [cmake, "--install", build, "--prefix", prefix, "--strip"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        for path in sorted(Path(prefix).rglob("*")):
            # NVRTC comes with the extra "cuda".
            if path.is_file() and not path.match("nvrtc*.dll"):
                files[f"plait/{path.relative_to(prefix).as_posix()}"] = path.read_bytes()
    info = f"plait-{version}.dist-info"
    files |= {f"{info}/{name}": text.encode() for name, text in metadata(version).items()}
    record = ""
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(content)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    wheel = Path(build, "dist", f"plait-{version}-{TAG}.whl")
    wheel.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    print(f"Built {wheel}")


if __name__ == "__main__":
    main(*sys.argv[1:])
