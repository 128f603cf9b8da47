"""Builds the wheel, installs it in a new environment, and follows the docs there, manual blocks included.

It needs PyPI, and the system's cc, c++, cmake and pkg-config.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from runner import Reader
from test_docs import PAGES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=PAGES, metavar="PAGE")
    parser.add_argument("--wheel", type=Path, help="use this one instead")
    options = parser.parse_args()
    checkout = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("BUILD_", "JAX_", "PYTHON"))
    }

    def run(*command: str | Path) -> None:
        subprocess.run(command, env=environment, check=True)

    with tempfile.TemporaryDirectory() as scratch:
        venv = Path(scratch) / "venv"
        run(sys.executable, "-m", "venv", venv)
        if options.wheel is None:
            run(venv / "bin/pip", "wheel", "--no-deps", "--wheel-dir", scratch, checkout)
        wheel = options.wheel or next(Path(scratch).glob("*.whl"))
        print(f"{wheel.name}: {wheel.stat().st_size / 2**20:.1f} MiB", flush=True)
        run(venv / "bin/pip", "install", "--quiet", "--no-compile", wheel, "flatbuffers")
        environment["PATH"] = f"{venv / 'bin'}:{environment['PATH']}"
        for page in options.pages:
            count = Reader(Path(tempfile.mkdtemp(dir=scratch)), environment, checkout).follow(
                checkout / "docs" / page
            )
            print(f"{page}: {count} blocks passed", flush=True)


if __name__ == "__main__":
    main()
