"""Writes the manual's blocks into a folder, for conformance_docs_test: extract.py FOLDER

PAGE/NAME.inc is a C++ block, which a test includes, and blocks.inc is a table of all the blocks.
"""

import sys
from pathlib import Path

from manual import PAGES, folder_of


def outputs() -> dict[str, str]:
    files = {}
    table = []
    for page in PAGES:
        fragments = {block.file: block for block in page.fragments()}
        for file, code in folder_of(page).items():
            block = fragments.get(file)
            must_run = block is not None and not block.not_run
            table.append(
                f'{{"{page.name}", "{file}", {int(must_run)}, R"manual({code})manual"}},\n'
            )
            if block is None:
                files[f"{page.name}/{file}"] = code
            else:
                start = f'ran("{file}");\n' if must_run else ""
                files[f"{page.name}/{block.name}.inc"] = start + code
    return files | {"blocks.inc": "".join(table)}


def main() -> None:
    folder = Path(sys.argv[1])
    files = {folder / name: text for name, text in outputs().items()}
    # A test of a block that is gone must no longer compile.
    for stale in set(folder.glob("*/*")) - set(files):
        stale.unlink()
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
