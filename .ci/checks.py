"""Runs every test, linter and the type checker, and ends with the line "N passed, N failed".

Each test case counts as one, and so does each linter. Needs only Python 3 and pip.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
VECTORS = ROOT.parent / "shared/conformance/stablehlo-testdata.tar.xz"
BAZEL = [sys.executable, "build_tools/bazel"]

Outcome = tuple[str, bool]  # A name, and whether it passed.


def succeeds(name: str, *command: str | Path) -> bool:
    print(f"== {name}", flush=True)
    return subprocess.run(command, cwd=ROOT).returncode == 0


def files(*patterns: str) -> list[str]:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()


def test_cases(events: Path) -> Iterator[Outcome]:
    """Reads the JUnit reports that Bazel's build events point to."""
    for line in events.read_text().splitlines():
        for output in json.loads(line).get("testResult", {}).get("testActionOutput", []):
            if output["name"] != "test.xml":
                continue
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
                marks = {child.tag for child in case}
                if "skipped" not in marks:
                    yield f"{case.get('classname', '')}.{case.get('name')}", not marks & {"failure", "error"}


def run_tests() -> list[Outcome]:
    with tempfile.NamedTemporaryFile() as events:
        passed = succeeds(
            "tests", *BAZEL, "test", "//...", "--keep_going", f"--build_event_json_file={events.name}"
        )
        outcomes = list(test_cases(Path(events.name)))
    if not passed and all(case_passed for _, case_passed in outcomes):
        outcomes.append(("bazel test", False))  # Something failed to build, or crashed outside a test case.
    return outcomes


def run_vectors() -> list[Outcome]:
    """A sample of StableHLO's test vectors on the GPU emulator, where their archive is at hand."""
    if not VECTORS.exists():
        return []
    name, target = "vectors on the emulator", "//tests/conformance:stablehlo_vectors"
    flags = [
        "--test_env=JAX_PLATFORMS=kiln_emulator",
        f"--test_arg={VECTORS}",
        "--test_arg=-k=complex64|uint8",
    ]
    return [(name, succeeds(name, *BAZEL, "test", target, *flags))]


def run_linters(toolchain: Path) -> list[Outcome]:
    tools = toolchain / "bin"
    build_files = files("*BUILD", "*WORKSPACE", "*.bzl")
    commands: dict[str, list[str | Path]] = {
        "clang-format": [tools / "clang-format", "--dry-run", "--Werror", *files("*.h", "*.cc")],
        "clang-tidy": [*BAZEL, "build", "--config=tidy", "//..."],
        "buildifier": [tools / "buildifier", "-mode=diff", "-diff_command=diff -u", *build_files],
        "folder order": [sys.executable, ".ci/folder_order.py"],
        "ruff format": [tools / "ruff", "format", "--diff"],
        "ruff check": [tools / "ruff", "check"],
        "mypy": [tools / "python", "-m", "mypy", f"--cache-dir={toolchain.parent / 'mypy'}"],
    }
    return [(name, succeeds(name, *command)) for name, command in commands.items()]


def main() -> int:
    toolchain = subprocess.check_output([sys.executable, ROOT / "build_tools/toolchain.py"], text=True)
    outcomes = run_tests() + run_vectors() + run_linters(Path(toolchain.strip()))
    subprocess.run([*BAZEL, "shutdown"], cwd=ROOT)
    failures = [name for name, passed in outcomes if not passed]
    for name in failures:
        print("FAILED:", name)
    print(f"{len(outcomes) - len(failures)} passed, {len(failures)} failed")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
