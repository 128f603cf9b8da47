import json
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import kiln
import numpy as np
import pytest

X, W = np.ones((256, 512), np.float32), np.full((512, 384), 0.01, np.float32)
QUICK = {"seconds": 0.02}


def layer(x, w):
    hidden = x @ w
    return jnp.sort(hidden).sum()


def test_profile_counts_work_by_kernel_and_by_line(capsys):
    profile = kiln.profile(layer, X, W, **QUICK)
    (product,) = [kernel for kernel in profile.kernels if "dot_general" in kernel["operations"]]
    assert product["flops"] == pytest.approx(2 * 256 * 512 * 384, rel=0.02)
    assert product["bytes"] >= X.nbytes + W.nbytes
    assert 0 < product["share_of_limit"] <= 1
    first = layer.__code__.co_firstlineno
    assert {f"{__file__}:{first + 1}", f"{__file__}:{first + 2}"} <= {line["line"] for line in profile.lines}
    assert sum(line["seconds"] for line in profile.lines) == pytest.approx(
        sum(k["seconds"] for k in profile.kernels)
    )
    assert profile.buffers[0] == {"bytes": W.nbytes, "description": "argument 1 f32[512,384]"}
    assert profile.peak_bytes >= X.nbytes + W.nbytes + 4 * 256 * 384
    assert capsys.readouterr().out == profile.table


@pytest.mark.parametrize("size", [8, 1 << 18])
def test_a_loop_counts_its_trips_whether_or_not_it_is_one_function(size):
    profile = kiln.profile(
        lambda x: jax.lax.fori_loop(0, 40, lambda _, x: x * x + 0.1, x), np.zeros(size, "f"), **QUICK
    )
    assert 2 * 40 * size <= sum(kernel["flops"] for kernel in profile.kernels) <= 2 * 40 * (size + 2)


def test_profile_takes_pytrees_keys_and_static_arguments():
    function = jax.jit(lambda p, n, *, key: p["w"] * n + jax.random.normal(key, (n,)), static_argnums=1)
    assert kiln.profile(function, {"w": 2.0}, 300, key=jax.random.key(0), **QUICK).buffers[0]["bytes"] == 1200


def test_profile_of_a_gpu_program():
    profile = kiln.profile(jax.nn.softmax, X, target="emulator", **QUICK)
    assert [kernel["calls"] for kernel in profile.kernels] == [1]
    assert "<<<" in profile.kernels[0]["name"]


def test_names_stay_text(tmp_path):
    scope = {}
    exec(compile("def f(x): return x * x", "<script>alert('\x1b')</script>\".py", "exec"), scope)
    profile = kiln.profile(scope["f"], X, **QUICK)
    profile.save_html(tmp_path / "report.html")
    profile.save_trace(tmp_path / "trace.json")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "http:" not in page
    assert "\x1b" not in profile.table
    (span,) = [
        event
        for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        if event["ph"] == "X"
    ]
    assert span["args"]["line"].startswith("<script>") and span["dur"] > 0


def test_a_callback_is_refused():
    with pytest.raises(kiln.Error, match="KILN_PROFILE"):
        kiln.profile(lambda x: jax.pure_callback(np.sin, x, x), X)


def test_compare_runs_stock_even_where_only_kiln_is_selected(capsys):
    def solve(a, key):
        return {"x": jnp.linalg.solve(a, jax.random.normal(key, (40,))), "bits": jax.random.bits(key, (9,))}

    comparison = kiln.compare(solve, np.eye(40, dtype="f") + 0.1, jax.random.key(1), **QUICK)
    assert comparison.errors["result['bits']"] == 0 and comparison.errors["result['x']"] < 1e-5
    assert (
        min(comparison.kiln.run, comparison.stock.run, comparison.kiln.compile, comparison.stock.compile) > 0
    )
    assert "stock XLA" in capsys.readouterr().out


def test_perf_finds_the_names_of_kernels(run_python):
    program = """
        import os, pathlib
        jax.jit(lambda x: x * 3)(np.ones(99)).block_until_ready()
        map = pathlib.Path(f"/tmp/perf-{os.getpid()}.map")
        print(map.read_text())
        map.unlink()"""
    assert re.search(r"(?m)^[0-9a-f]+ [0-9a-f]+ kernel_\w+$", run_python(program, KILN_PERF_MAP=1).stdout)


def test_info_names_a_problem(monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "kiln_emulator")
    monkeypatch.setenv("KILN_EMULATOR_WARP_SIZE", "5")
    text = subprocess.check_output([sys.executable, "-m", "kiln", "info"], text=True)
    assert f"{jax.__version__} with jaxlib" in text and "sse4.2" in text
    assert re.search("(?m)^Problem .* must be 32 or 64", text)
