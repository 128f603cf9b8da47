"""The tests run on Kiln alone, with two devices. Those that need another set-up start a process."""

import os
import subprocess
import sys
import textwrap

import pytest


def pytest_addoption(parser):
    parser.addoption("--platforms", default="kiln", help="JAX_PLATFORMS for the tests, such as kiln_emulator")


def pytest_configure(config):
    os.environ["JAX_PLATFORMS"] = config.getoption("platforms")
    os.environ["JAX_NUM_CPU_DEVICES"] = "2"


@pytest.fixture
def run_python():
    """Runs a program after `import jax`, with these environment variables changed (None removes one)."""

    def run(program, expect_failure=False, **variables):
        environment = {**os.environ, "JAX_NUM_CPU_DEVICES": None, **variables}
        done = subprocess.run(
            [sys.executable, "-c", "import jax, jax.numpy as jnp, numpy as np\n" + textwrap.dedent(program)],
            env={name: str(value) for name, value in environment.items() if value is not None},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == int(expect_failure), done.stderr
        return done

    return run
