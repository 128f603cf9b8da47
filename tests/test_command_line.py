"""The `kiln` command, on the files that JAX, stock XLA and NumPy write."""

import html
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jaxlib import xla_client

SQUARE = "main { x = f32[2,3] parameter(0)  y = multiply(x, x) }"


@pytest.fixture
def kiln(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, program="", status=0):
        command = [sys.executable, "-m", "kiln", *words]
        done = subprocess.run(command, input=program, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


def results(path="out.npz"):
    with np.load(path) as archive:
        return [archive[f"arr_{i}"] for i in range(len(archive))]


def test_prints_results(kiln):
    program = "main { a = s32[2,2] iota(), iota_dimension=1  b = f32[65] iota(), iota_dimension=0"
    program += "  c = tuple(a, b) }"
    assert kiln("run", "-", program=program).splitlines() == [
        "s32[2,2] {{0, 1}, {0, 1}}",
        "f32[65] {0, 1, 2, 3, 4, 5, 6, 7, ...}",
    ]


def test_random_inputs_follow_the_seed(kiln):
    first = kiln("run", "-", program=SQUARE)
    assert kiln("run", "-", "--seed", "0", program=SQUARE) == first
    assert kiln("run", "-", "--seed", "1", program=SQUARE) != first


def test_exchanges_arrays_with_numpy(kiln):
    arrays = {
        "f32[2,3,4]": np.asfortranarray(np.arange(24.0).reshape(2, 3, 4)),
        "s32[70000]": np.arange(70000, dtype=np.int32),
        "pred[]": np.array(True),
        "c64[0]": np.zeros(0, np.complex64),
        "bf16[2]": np.array([1.5, -3], ml_dtypes.bfloat16),
        "f8e5m2[2]": np.array([1.5, -3], ml_dtypes.float8_e5m2),
        "s4[2]": np.array([7, -3], ml_dtypes.int4),
    }
    lines = [f"p{i} = {shape} parameter({i})" for i, shape in enumerate(arrays)]
    program = f"main {{ {' '.join(lines)} all = tuple({', '.join(f'p{i}' for i in range(len(arrays)))}) }}"
    values = list(arrays.values())
    np.save("a.npy", values[0])
    np.savez_compressed("b.npz", z=values[1], a=values[2])
    np.savez("c.npz", *values[3:])
    kiln("run", "-", "a.npy", "b.npz", "c.npz", "-o", "out.npz", program=program)
    for actual, expected in zip(results(), values, strict=True):
        np.testing.assert_array_equal(
            actual.view(expected.dtype) if actual.dtype.kind == "V" else actual, expected
        )


def test_reads_arrays_in_any_order_and_version(kiln):
    values = np.arange(24).reshape(2, 3, 4) * 11 - 5
    types = {"s16": "i2", "s64": "i8", "f16": "f2", "f32": "f4", "c128": "c16"}
    shapes, paths, expected = [], [], []
    for name, code in types.items():
        array = (values * (1 + 2j) if name == "c128" else values).astype(code)
        forms = [array.astype(order + code, order=layout) for order in "<>" for layout in "CF"]
        for version, form in zip((1, 2, 3, 1), forms, strict=True):
            paths.append(f"{len(paths)}.npy")
            with open(paths[-1], "wb") as file:
                np.lib.format.write_array(file, form, (version, 0))
        paths.append(f"{name}.npz")
        np.savez_compressed(paths[-1], *forms)
        shapes += [f"{name}[2,3,4]"] * 8
        expected += [array] * 8
    program = f"main {{ all = ({', '.join(shapes)}) parameter(0) }}"
    kiln("run", "-", *paths, "-o", "out.npz", program=program)
    for actual, array in zip(results(), expected, strict=True):
        np.testing.assert_array_equal(actual, array, strict=True)


def test_runs_stablehlo_that_calls_lapack(kiln, tmp_path):
    matrix = np.random.default_rng(0).normal(size=(40, 40)).astype(np.float32)
    function = jax.jit(lambda a: jnp.arcsinh(jnp.linalg.svd(a, compute_uv=False)))
    (tmp_path / "text").write_text(function.lower(matrix).as_text())
    (tmp_path / "bytecode").write_bytes(jax.export.export(function)(matrix).mlir_module_serialized)
    np.save("in.npy", matrix)
    expected = np.arcsinh(np.linalg.svd(matrix, compute_uv=False))
    for program in ("text", "bytecode"):
        kiln("run", program, "in.npy", "-o", "out.npy")
        np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-4)


STOCK_DUMPS = """
    from jax import lax

    def f(x, kernel, i):
        y = lax.conv(x, kernel, (2, 1), "SAME").reshape(6, -1).T
        y = lax.switch(i, [jnp.tanh, lambda v: v * x.sum()], y)
        _, sums = lax.scan(lambda total, row: (total + row,) * 2, y[0], y)
        return sums.at[i].add(1)[::2], jnp.argsort(y, 0), *lax.top_k(y, 2), jnp.linalg.inv(y.T @ y)

    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(2, 2, 5, 4)).astype("f"), rng.normal(size=(3, 2, 3, 3)).astype("f"), np.int32(1)
    lowered = jax.jit(f).lower(*inputs)
    open("before.hlo", "w").write(lowered.as_text("hlo"))
    open("after.hlo", "w").write(lowered.compile().as_text())
    np.savez("in.npz", *inputs)
    np.savez("expected.npz", *lowered.compile()(*inputs))
"""


def test_agrees_with_stock_xla_on_its_own_dumps(kiln, run_python):
    run_python(STOCK_DUMPS, JAX_PLATFORMS="cpu")
    for program in ("before.hlo", "after.hlo"):
        kiln("run", program, "in.npz", "-o", "out.npz")
        for actual, expected in zip(results(), results("expected.npz"), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-6 * np.abs(expected).max())
    printed = kiln("opt", "before.hlo", "--passes", "")
    assert " while(" in xla_client.hlo.hlo_module_from_text(printed).to_string()


def test_opt_runs_only_the_named_passes(kiln):
    program = "f { a = f32[] parameter(0)  b = negate(a)  c = negate(b) }"
    program += "main { x = f32[] parameter(0)  y = call(x), to_apply=f }"
    assert "call(" in kiln("opt", "-", "--passes", "", program=program)
    inlined = kiln("opt", "-", "--passes", "inline-calls", program=program)
    assert "call(" not in inlined and inlined.count("negate(") == 2
    assert "negate(" not in kiln("opt", "-", program=program)
    assert "inline-calls" in kiln("opt", "-", "--passes", "nonesuch", program=program, status=1)


@pytest.mark.parametrize(
    ("stage", "mark"),
    [("hlo", "multiply("), ("kernels", "multiply"), ("thunks", "kernel"), ("llvm", "fmul"), ("asm", "mulps")],
)
def test_compile_prints_each_stage(kiln, stage, mark):
    assert mark in kiln("compile", "-", "--emit", stage, program=SQUARE.replace("2,3", "20,300"))


def test_flags(kiln, tmp_path):
    assert "--xla_cpu_parallel_codegen_split_count=<int> (default 32)" in kiln("flags")
    kiln("opt", "-", "--xla_dump_to=my dump", program=SQUARE)
    assert list((tmp_path / "my dump").iterdir())
    assert "did you mean 'xla_dump_to'" in kiln("opt", "-", "--xla_dmup_to=a", program=SQUARE, status=1)


def test_opt_lists_every_optimization_of_a_backend(kiln, tmp_path):
    listed = set(re.findall(r"[\w-]+", kiln("opt", "--help")))

    def passes(target, only):
        dump = tmp_path / (target + only)
        flags = f"--xla_dump_to={dump}", f"--xla_enable_hlo_passes_only={only}"
        kiln("opt", "-", "--target", target, *flags, program=SQUARE)
        return {line.split()[3] for line in next(dump.glob("*pass_times.txt")).read_text().splitlines()}

    for target in ("host", "sm_90a"):
        assert passes(target, "") - passes(target, "none") - listed == set()
    assert "gather-into-blocks" in listed
    misspelt = kiln("opt", "-", "--xla_disable_hlo_passes=cse, winogard", program=SQUARE, status=1)
    assert "did you mean 'winograd'" in misspelt


def test_a_modules_name_stays_a_name(kiln, tmp_path):
    name = "/../../<img src=x>\x1b[2J"
    program = f'''module @"{name}" {{
      func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {{
        %y = stablehlo.sine %x : tensor<4xf32>
        return %y : tensor<4xf32>
      }}
    }}'''
    dumps = ["--xla_dump_to=a/b/dumps", "--xla_dump_hlo_as_html", "--xla_dump_hlo_as_dot"]
    table = kiln("profile", "-", "--seconds=0", "--html=report.html", *dumps, program=program)
    assert table.startswith("Profile of /../../<img src=x>?[2J")
    page = (tmp_path / "report.html").read_text()
    assert html.escape(name) in page and "<img" not in page
    files = [path for path in (tmp_path / "a").rglob("*") if path.is_file()]
    assert {path.parent for path in files} == {tmp_path / "a/b/dumps"}
    drawn = [path for path in files if path.suffix in (".html", ".dot")]
    assert len(drawn) == 4 and not any("<img" in path.read_text() for path in drawn)


def test_no_output_replaces_the_program(kiln, tmp_path):
    (tmp_path / "p.hlo").write_text(SQUARE)
    for command, option in (("run", "-o"), ("profile", "--json")):
        assert "would overwrite the program" in kiln(command, "p.hlo", option, "./p.hlo", status=1)
    assert (tmp_path / "p.hlo").read_text() == SQUARE


def test_errors_name_their_cause(kiln):
    np.save("a.npy", np.zeros(5, np.float32))
    for words, program, message in [
        (["missing.hlo"], "", "cannot read missing.hlo"),
        (
            ["-"],
            "main {\n  x = f32[] nonesuch() }",
            "<stdin>:2:13: nonesuch: this operation is not supported",
        ),
        (
            ["-"],
            "\ufeff// HloModule\r\nfunc.func @main() { nonesuch }",
            "<stdin>:2:21: error: custom op 'nonesuch'",
        ),
        (["-", "a.npy"], SQUARE, "a.npy, for parameter 0 of shape f32[2,3]: the array is f32[5]"),
        (
            ["-", "a.npy", "a.npy"],
            SQUARE,
            "the program takes 1 arrays, and the inputs hold 2; its parameters are (f32[2,3])",
        ),
        (["-", "-o", "no/out.npz"], SQUARE, "cannot write no/out.npz"),
    ]:
        assert message in kiln("run", *words, program=program, status=1)
    assert "--emit" in kiln("compile", "-", "--emit", "nonesuch", status=2)
    assert "compile" in kiln(status=2)
