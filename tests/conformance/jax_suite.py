"""Runs JAX's own test files on Kiln, and lists the tests that only stock XLA passes.

TESTS is the tests/ folder of a JAX checkout of the installed version. Stock's results are cached, so only
a file's first run takes double. Needs Kiln, pytest, pytest-xdist, absl-py and hypothesis.

    python tests/conformance/jax_suite.py TESTS [lax_test fft_test ...]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

DEFAULT_FILES = [
    "api_test",
    "array_interoperability_test",
    "checkify_test",
    "debugging_primitives_test",
    "ffi_test",
    "fft_test",
    "lax_autodiff_test",
    "lax_control_flow_test",
    "lax_numpy_indexing_test",
    "lax_numpy_operators_test",
    "lax_numpy_reducers_test",
    "lax_numpy_test",
    "lax_test",
    "linalg_test",
    "nn_test",
    "python_callback_test",
    "random_test",
]
CACHE = Path.home() / ".cache" / "kiln-jax-suite" / version("jax")
GENERATED_CASES = 3  # Sampled for each parameterised test.
FILE_SECONDS = 1800


def run_tests(file: Path, platform: str) -> dict[str, str | None]:
    """For each test, why it did not pass, or None if it did."""
    environment = {**os.environ, "JAX_PLATFORMS": platform, "JAX_NUM_GENERATED_CASES": str(GENERATED_CASES)}
    if search_path := environment.get("PYTHONPATH"):  # The tests run in another folder.
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, search_path.split(os.pathsep)))
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.xml")
        # Worker processes confine a crash to the test that caused it.
        command = [sys.executable, "-m", "pytest", str(file), "-n2", "--max-worker-restart=200"]
        command += [
            "-c",
            os.devnull,
            f"--rootdir={file.parent}",
            "-pno:cacheprovider",
            f"--junitxml={report}",
        ]
        subprocess.run(
            ["timeout", str(FILE_SECONDS), *command],
            env=environment,
            cwd=scratch,
            capture_output=True,
            check=False,
        )
        if not report.exists():
            return {}
        return {
            f"{case.attrib['classname'].rpartition('.')[2]}::{case.attrib['name']}": next(
                (child.get("message", "") for child in case if child.tag in ("failure", "error", "skipped")),
                None,
            )
            for case in ElementTree.parse(report).iter("testcase")
        }


def passed_by_stock(file: Path) -> list[str]:
    cached = CACHE / f"{file.stem}.json"
    if not cached.exists():
        passed = sorted(test for test, reason in run_tests(file, "cpu").items() if reason is None)
        if not passed:
            sys.exit(f"stock XLA passes no test of {file}: run pytest on it to see why")
        CACHE.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(passed))
    return list(json.loads(cached.read_text()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tests", type=Path, help="the tests/ folder of a JAX checkout")
    parser.add_argument("names", nargs="*", default=DEFAULT_FILES, help="test files, without .py")
    parser.add_argument("--at-least", type=float, default=0.995, help="share that must pass")
    options = parser.parse_args()
    passed = failed = 0
    for name in options.names:
        file = options.tests.resolve() / f"{name}.py"
        expected, reasons = passed_by_stock(file), run_tests(file, "kiln")
        for test in expected:
            reason = reasons.get(test, "it did not run")
            if reason is None:
                passed += 1
            else:
                failed += 1
                print(f"FAIL {name}.py::{test}: {' '.join(reason.split())[:200]}", flush=True)
    share = passed / max(passed + failed, 1)
    print(f"{passed} of the {passed + failed} tests that stock XLA passes ({share:.2%})")
    return int(share < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
