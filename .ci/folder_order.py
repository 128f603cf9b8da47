"""Checks that each folder of xla/ includes only those above it in the table of docs/architecture.md.

Tests and fuzzers may include anything.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def folder_order() -> list[str]:
    page = (ROOT / "docs/architecture.md").read_text()
    first_cells = re.findall(r"^\| (`\w+/`.*?) \|", page, re.MULTILINE)
    return re.findall(r"`(\w+)/`", " ".join(first_cells))


def faults(order: list[str]) -> Iterator[str]:
    for folder in sorted(path for path in (ROOT / "xla").iterdir() if path.is_dir()):
        if folder.name not in order:
            yield f"xla/{folder.name} is not in the table"
            continue
        allowed = order[: order.index(folder.name) + 1]
        for source in sorted([*folder.rglob("*.h"), *folder.rglob("*.cc")]):
            if source.name.endswith(("_test.cc", "_fuzzer.cc")):
                continue
            for included in re.findall(r'^#include "xla/(\w+)/', source.read_text(), re.MULTILINE):
                if included not in allowed:
                    yield f"{source.relative_to(ROOT)} includes xla/{included}, which comes after it"


if __name__ == "__main__":
    sys.exit("\n".join(faults(folder_order())) or None)
