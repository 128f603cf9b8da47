"""The part of `kiln info` that concerns Python."""

import importlib.metadata
import os
import platform
import subprocess
import sys

# In a process of its own, since what it tries may fail in any way.
_TRIAL = """
import jax
value = jax.jit(lambda x: x + 1)(1)
assert value == 2 and "kiln" in value.device.client.platform_version.lower(), "JAX did not run it on Kiln"
"""


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _trial_problems(platforms: str) -> list[str]:
    environment = {**os.environ, "JAX_PLATFORMS": platforms, "JAX_TRACEBACK_FILTERING": "off"}
    trial = subprocess.run([sys.executable, "-c", _TRIAL], env=environment, capture_output=True, text=True)
    if trial.returncode == 0:
        return []
    reason = (trial.stderr.strip().splitlines() or [f"Python ended with status {trial.returncode}"])[-1]
    return [f"with JAX_PLATFORMS={platforms}, a small program fails: {reason}"]


def examine() -> list[str]:
    """Returns a line about Python, one about JAX, and one for each problem."""
    python = f"{platform.python_version()} at {sys.executable}"
    if (jax := _version("jax")) is None:
        return [
            python,
            "not installed: kiln.load and this command work, and all else needs `pip install jax`",
        ]
    selected = os.environ.get("JAX_PLATFORMS", "")
    selects_kiln = selected.startswith("kiln")
    use = f"JAX_PLATFORMS={selected}" if selects_kiln else "which uses Kiln only with JAX_PLATFORMS=kiln"
    problems = _trial_problems(selected if selects_kiln else "kiln")
    return [python, f"{jax} with jaxlib {_version('jaxlib')}, {use}", *problems]
