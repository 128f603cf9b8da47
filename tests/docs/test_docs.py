"""Follows the pages that teach export, the library and the tools, as a reader would. See runner.py."""

import os
import shlex
import sys
from pathlib import Path

import pytest
from runner import Reader

ROOT = Path(__file__).parents[2]
PAGES = ["sharding.md", "command-line.md", "export.md", "profiling.md", "library.md", "native.md"]
PAGES += ["attention.md", "custom-kernels.md"]


@pytest.fixture
def environment(tmp_path_factory):
    """The site and the toolchain stand for an installed wheel and the system's compilers."""
    toolchain, shims = Path(sys.base_prefix), tmp_path_factory.mktemp("bin")
    for name, command in {
        "python": [sys.executable],
        "kiln": [sys.executable, "-m", "kiln"],
        "cc": [toolchain / "bin/clang"],
        "c++": [toolchain / "bin/clang++"],
    }.items():
        (shims / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (shims / name).chmod(0o755)
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith("JAX_")},
        "PATH": f"{shims}:{os.environ['PATH']}:{toolchain / 'bin'}",
        "CC": "cc",
        "CXX": "c++",
        "CMAKE_PREFIX_PATH": str(toolchain),
    }


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path, environment):
    assert Reader(tmp_path, environment).follow(ROOT / "docs" / page) > 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```", "failed"),
        ("```console\n$ echo 1\n2\n```", "should print"),
        ("```python\nx = 1\n```\n```python\nprint(x)\n```\n\n```text\n2\n```", "printed\n1"),
        ("```python\n1 / 0\n```", "raised"),
        ("```c\nint x;\n```", "name of its file"),
        ("<!-- skip -->\n```sh\ntrue\n```", "no mark"),
    ],
)
def test_a_wrong_page_fails(text, complaint, tmp_path, environment):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path, environment).follow(tmp_path / "page.md")
