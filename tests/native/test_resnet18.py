"""Follows the ResNet-18 example outside the checkout, with the published weights."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[2] / "examples/resnet18"


def scores_printed_by(command, **variables):
    environment = {**os.environ, "PATH": f"{os.environ['PATH']}:{sys.base_prefix}/bin", **variables}
    text = subprocess.run(
        command, shell=True, check=True, stdout=subprocess.PIPE, text=True, env=environment
    ).stdout
    return {
        line.split()[1]: float(line.split()[2]) for line in text.splitlines() if line.startswith("class ")
    }


def test_c_and_cpp_print_the_scores_of_stock_jax(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLE, tmp_path / "example"))
    rows, columns = np.mgrid[:224, :224]
    rings = 127 + 127 * np.sin(np.hypot(rows - 90, columns - 120)[..., None] / [3, 4, 9])
    Path("rings.ppm").write_bytes(b"P6\n224 224\n255\n" + rings.astype(np.uint8).tobytes())

    script = f"'{sys.executable}' resnet18.py"
    expected = scores_printed_by(f"{script} --classify rings.ppm", JAX_PLATFORMS="cpu")
    assert len(expected) == 5
    for command in [
        f"{script} && cc classify.c -L. -lresnet18 -Wl,-rpath,'$ORIGIN' -o classify && ./classify rings.ppm",
        "cmake -B build && cmake --build build && build/classify rings.ppm",
    ]:
        scores = scores_printed_by(command)
        assert list(scores) == list(expected)
        np.testing.assert_allclose(list(scores.values()), list(expected.values()), atol=2e-4)
