"""Programs written with JAX's libraries give the same results on Kiln as on stock XLA."""

import numpy as np
import pytest

# Each program, whether it uses 64-bit types, and the relative L2 error allowed in each result.
PROGRAMS = [
    ("flax_programs.image_classifier", False, 1e-4),
    ("flax_programs.language_model", False, 1e-4),
    ("diffrax_programs.neural_ode", False, 1e-3),
    ("diffrax_programs.stiff_kinetics", True, 1e-9),
    ("diffrax_programs.stochastic_paths", False, 1e-5),
    ("numpyro_programs.hierarchical_regression", True, 1e-5),
    ("numpyro_programs.gaussian_process", True, 1e-9),
    ("nifty_programs.correlated_field", True, 1e-6),
]


@pytest.mark.parametrize(("program", "x64", "tolerance"), PROGRAMS, ids=[name for name, *_ in PROGRAMS])
def test_agrees_with_stock(run_python, tmp_path, program, x64, tolerance):
    def results(platform):
        file = tmp_path / f"{platform}.npz"
        module, function = program.split(".")
        run_python(
            f"from tests.ecosystem.{module} import {function}; np.savez({str(file)!r}, **{function}())",
            JAX_PLATFORMS=platform,
            JAX_ENABLE_X64=x64,
        )
        with np.load(file) as arrays:
            return dict(arrays)

    actual, expected = results("kiln"), results("cpu")
    assert actual.keys() == expected.keys()
    for name, want in expected.items():
        got = actual[name]
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        assert np.linalg.norm(np.float64(got) - want) <= tolerance * np.linalg.norm(want), name
