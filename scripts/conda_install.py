"""conda_install.py PREFIX CACHE SPEC...: installs conda-forge packages without a conda client."""

import asyncio
import sys
from pathlib import Path

import rattler  # type: ignore[import-not-found]  # Installed only where it is needed.


async def main(prefix: str, cache: str, *specs: str) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=Path(cache, "index")),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=Path(cache, "packages"), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
