"""`kiln tune`, the table's way into later compiles, and the attention benchmark."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import kiln
import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
LIBRARY = Path(__file__).with_name("libkernels.so")
COPY = """HloModule m
ENTRY e {
  x = f32[100] parameter(0)
  ROOT y = f32[100] custom-call(x), custom_call_target="copy", api_version=API_VERSION_TYPED_FFI
}"""


def run(*words, status=0, **variables):
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    done = subprocess.run([sys.executable, *map(str, words)], env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


def tune(program, *words, **rest):
    return run("-m", "kiln", "tune", program, "--seconds=0", "--kernels", LIBRARY, *words, **rest)


def prefer(table, choice):
    """Makes this the fastest choice under every heading that has it."""
    text, count = re.subn(rf"\S+us  {choice}\n", f"0us  {choice}\n", table.read_text())
    assert count > 0
    table.write_text(text)


def test_a_sweep_checks_results_and_goes_on_after_an_interruption(tmp_path):
    program, table = tmp_path / "copy.hlo", tmp_path / "kiln/tuning.txt"
    program.write_text(COPY)
    tune(program, status=9, XDG_CACHE_HOME=tmp_path, TEST_EXIT_AT=3)
    kept = re.findall(r"\S+  variant=\d", table.read_text())
    assert len(kept) == 3 and "failed  variant=2" in kept

    done = tune(program, XDG_CACHE_HOME=tmp_path)
    assert "2/2 copy" in done.stderr and "rejected variant=3: copy: variant 3 is out of order" in done.stdout
    assert set(kept) < set(re.findall(r"\S+  variant=\d", table.read_text())) and os.listdir(
        table.parent
    ) == [table.name]

    prefer(table, "variant=4")
    listing = run(
        "-m", "kiln", "compile", program, "--kernels", LIBRARY, "--emit=thunks", XDG_CACHE_HOME=tmp_path
    )
    assert re.search(r"variant ?= ?4", listing.stdout)

    table.write_text(broken := table.read_text().replace("variant=4", "variant=four"))
    assert re.search(r"tuning.txt:\d+: expected NAME=INTEGER", tune(program, "-o", table, status=1).stderr)
    assert table.read_text() == broken


def test_attention_and_product_tiles_are_tuned_and_the_cache_follows(tmp_path, run_python):
    source = """if True:
        import kiln
        shapes = [(8, 2, 16), (8, 32, 2, 16)], [(2,), (2, 4), (3,), (1,)]
        operands = [np.ones(s, np.float32) for s in shapes[0]] + [np.zeros(s, np.int32) for s in shapes[1]]
        a = np.arange(256 * 256, dtype=np.float32).reshape(256, 256) % 5
        both = jax.jit(lambda a, *rest: (a @ a, kiln.ops.ragged_paged_attention(*rest)))
        lowered = both.lower(a, *operands)
    """
    exec(source, scope := {"jax": jax, "np": np})
    program, table = tmp_path / "program.mlir", tmp_path / "table.txt"
    program.write_text(scope["lowered"].as_text())
    done = tune(program, "-o", table)
    assert (
        "kiln_ragged_paged_attention" in done.stdout
        and "product_tiles" in done.stdout
        and "rejected" not in done.stdout
    )

    # One process, one path and one persistent cache, while the table changes.
    choices = re.findall(r"us  (columns=.*)", original := table.read_text())
    script = f"""{source}
        import pathlib, re
        table = pathlib.Path({str(table)!r})
        original = table.read_text()
        for choice in {[*choices[:2], choices[0]]}:
            table.write_text(re.sub(r"\\S+us  " + choice + "\\n", "0us  " + choice + "\\n", original))
            jax.clear_caches()
            compiled = jax.jit(lambda a: a @ a).lower(a).compile({{"xla_tuning_table": str(table)}})
            assert (compiled(a) == a.astype(int) @ a.astype(int)).all()
    """
    cache = {"JAX_COMPILATION_CACHE_DIR": tmp_path / "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    run_python(script, **cache)
    assert len(list((tmp_path / "cache").glob("jit__lambda*"))) == 2

    listings = set()
    for choice in choices[:2]:
        table.write_text(original)
        prefer(table, choice)
        listings.add(
            run("-m", "kiln", "compile", program, f"--xla_tuning_table={table}", "--emit=kernels").stdout
        )
    assert len(listings) == 2


def test_a_bad_table_fails_only_the_compiles_that_need_it(tmp_path):
    kiln.ops.load_kernels(LIBRARY)
    x, options = np.ones(3, np.float32), {"xla_tuning_table": str(tmp_path / "missing.txt")}
    assert jax.jit(lambda x: -x).lower(x).compile(options)(x)[0] == -1
    with pytest.raises(jax.errors.JaxRuntimeError, match="missing.txt"):
        jax.jit(jax.ffi.ffi_call("copy", x)).lower(x).compile(options)


def test_the_benchmark_prints_a_run_and_a_change(tmp_path):
    sweep, figures = ROOT / "benchmarks/attention/sweep.py", tmp_path / "run.json"
    small = "--models gemma-2-9b --batches decode --blocks default 2x4 --longest 200 --cache-mib 1 --rounds 1"
    printed = run(sweep, *small.split(), "--json", figures).stdout
    assert "| gemma-2-9b decode bf16 page=16 blocks=2x4 |" in printed and "#" * 40 in printed
    assert "Geometric mean: +0.0%" in run(sweep, "--change", figures, figures).stdout


def test_a_gpu_librarys_algorithms_are_tuned(tmp_path):
    program, table = tmp_path / "dot.hlo", tmp_path / "table.txt"
    product = "ROOT y = f32[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    program.write_text(f"ENTRY e {{\n  x = f32[64,64] parameter(0)\n  {product}\n}}")
    flags = ["--target=emulator", f"--xla_tuning_table={table}"]
    assert "cublaslt.matmul" in tune(program, *flags).stdout
    prefer(table, "algorithm=5")
    assert "algorithm = 5" in run("-m", "kiln", "compile", program, *flags, "--emit=thunks").stdout
