"""What each flag does, whether it comes from XLA_FLAGS or from compiler_options."""

import gzip
import html.parser
import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import serialize_executable
from numpy.testing import assert_allclose, assert_array_equal

# Small whole numbers, whose sums are exact in any order.
MATRIX = np.random.default_rng(0).integers(-4, 5, (256, 256)).astype(np.float32)
VECTOR = np.linspace(0.5, 3, 1000, dtype=np.float32)
HAS_AVX2 = "avx2" in Path("/proc/cpuinfo").read_text()


@dataclass
class Outcome:
    compiled: jax.stages.Compiled
    result: object
    folder: Path

    def dumped(self, suffix):
        (file,) = self.folder.glob(f"*.{suffix}")
        return file.read_text()

    def kernels(self):
        return re.findall(r"(kernel_\w+) x(\d+)", self.dumped("thunks.txt"))

    def temporary_bytes(self):
        return self.compiled.memory_analysis().temp_size_in_bytes


@pytest.fixture(params=["XLA_FLAGS", "compiler_options"])
def run(request, tmp_path):
    """Compiles and calls a function. Flags are named without the prefix xla_."""
    jax.jit(lambda: 0)()  # jaxlib reads XLA_FLAGS once, and must not see the flags that only Kiln knows.
    folders = (tmp_path / str(number) for number in itertools.count())

    def run(function, *arguments, **flags):
        folder = next(folders)
        options = {"xla_" + name: value for name, value in {"dump_to": str(folder), **flags}.items()}
        lowered = jax.jit(lambda *operands: function(*operands)).lower(*arguments)
        with pytest.MonkeyPatch.context() as patch:
            if request.param == "XLA_FLAGS":
                patch.setenv("XLA_FLAGS", " ".join(f"--{name}='{value}'" for name, value in options.items()))
                options = None
            compiled = lowered.compile(options)
        return Outcome(compiled, jax.device_get(compiled(*arguments)), folder)

    return run


def layers(x):
    for _ in range(6):
        x = jnp.sign(x @ x.T - 40)
    return x


def many_kernels(x):
    return [function(x[i:]) for i, function in enumerate([jnp.sin, jnp.exp, jnp.log, jnp.tanh])]


def test_a_process_starts_with_all_the_cpu_flags(run_python):
    switches = """multi_thread_eigen enable_concurrency_optimized_scheduler enable_experimental_deallocation
        use_thunk_runtime enable_fast_math fast_math_honor_nans fast_math_honor_infs fast_math_honor_functions
        fast_math_honor_division enable_fast_min_max enable_xprof_traceme enable_mlir_tiling_and_fusion
        enable_mlir_fusion_outlining enable_custom_matmul_tiling"""
    numbers = [
        "prefer_vector_width",
        "parallel_codegen_split_count",
        *(f"matmul_tiling_{x}_dim" for x in "mnk"),
    ]
    flags = [f"--xla_cpu_{name}=true" for name in switches.split()]
    flags += [f"--xla_cpu_{name}=128" for name in numbers]
    flags += ["--xla_force_host_platform_device_count=3", "--xla_gpu_autotune_level=0"]
    program = "x = jnp.ones((200, 200)); print((x @ x)[7, 9], jax.device_count())"
    assert run_python(program, XLA_FLAGS=" ".join(flags)).stdout == "200.0 3\n"


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ x,
        lambda x: lax.conv(x.reshape(1, 16, 64, 64), x[:16, :144].reshape(16, 16, 3, 3), (1, 1), "VALID"),
        lambda x: jnp.fft.rfft2(x),
    ],
    ids=["product", "convolution", "fft"],
)
def test_multi_thread_eigen(run, function):
    usual, single = run(function, MATRIX), run(function, MATRIX, cpu_multi_thread_eigen=False)
    assert "on one thread" in single.dumped("thunks.txt")
    assert "on one thread" not in usual.dumped("thunks.txt")
    assert_array_equal(single.result, usual.result)


def test_a_single_threaded_product_starts_no_workers(run_python):
    program = """
        import os
        x = np.ones((128, 128), np.float32)  # Too small for copying it to need threads.
        for threaded in (False, True):
            options = {"xla_cpu_multi_thread_eigen": threaded, "xla_cpu_parallel_codegen_split_count": 1}
            jax.jit(jnp.dot, compiler_options=options)(x, x).block_until_ready()
            print(len(os.listdir("/proc/self/task")))
    """
    single, threaded = run_python(program, KILN_NUM_THREADS=9, JAX_CPU_ENABLE_ASYNC_DISPATCH=0).stdout.split()
    assert int(threaded) - int(single) == 8


def test_concurrency_optimized_scheduler(run):
    def branches(x):
        def step(_, carry):
            return [jnp.cumsum(jnp.cumsum(part[::-1])[::-1] * 1e-6) for part in carry]

        parts = step(0, [x[i:] for i in range(4)])
        return lax.fori_loop(0, 20, lambda i, carry: [jnp.sort(part) + 1 for part in step(i, carry)], parts)

    usual, overlapped = (
        run(branches, VECTOR),
        run(branches, VECTOR, cpu_enable_concurrency_optimized_scheduler=True),
    )
    assert "concurrent" not in usual.dumped("thunks.txt")
    assert overlapped.dumped("thunks.txt").count("lane:") >= 8
    assert overlapped.temporary_bytes() >= usual.temporary_bytes()
    for _ in range(20):
        jax.tree.map(assert_array_equal, overlapped.compiled(VECTOR), usual.result)


@pytest.mark.skipif(not HAS_AVX2, reason="needs vectors of two widths")
def test_vector_width_and_instruction_set(run):
    def registers(**flags):
        outcome = run(jnp.exp, VECTOR, **flags)
        assert_allclose(outcome.result, np.exp(VECTOR), rtol=1e-6)
        assembly = outcome.dumped("s")
        return max(re.findall(r"%([xyz])mm", assembly)), "vfmadd" in assembly

    assert registers(cpu_prefer_vector_width=128) == ("x", True)
    assert registers(cpu_prefer_vector_width=256) == ("y", True)
    assert registers(cpu_max_isa="AVX2") == ("y", True)
    assert registers(cpu_max_isa="SSE4_2") == ("x", False)


def test_deallocation(run):
    usual, kept = run(layers, MATRIX), run(layers, MATRIX, cpu_enable_experimental_deallocation=False)
    assert kept.temporary_bytes() >= 5 * MATRIX.nbytes > usual.temporary_bytes()
    assert_array_equal(kept.result, usual.result)


def test_there_is_one_runtime(run):
    assert run(layers, MATRIX, cpu_use_thunk_runtime=False).dumped("s") == run(layers, MATRIX).dumped("s")


def test_parallel_codegen_split_count(run_python):
    program = """
        import os
        for size, count in ((999, 1), (998, 2)):
            lowered = jax.jit(lambda x: (jnp.sin(x), jnp.exp(x[1:]), jnp.log(x[2:]))).lower(np.ones(size))
            lowered.compile({"xla_cpu_parallel_codegen_split_count": count})
            print(len(os.listdir("/proc/self/task")))
    """
    alone, parallel = run_python(program, KILN_NUM_THREADS=4).stdout.split()
    assert int(parallel) - int(alone) == 3


def test_tiling_and_fusion(run):
    usual, apart = (run(jax.nn.softmax, MATRIX, cpu_enable_mlir_tiling_and_fusion=on) for on in (True, False))
    assert len(usual.kernels()) == 1
    assert len(apart.kernels()) >= 5
    assert_allclose(apart.result, usual.result, rtol=1e-5)


def test_fusion_outlining(run):
    usual, inlined = run(layers, MATRIX), run(layers, MATRIX, cpu_enable_mlir_fusion_outlining=False)
    assert len(set(usual.kernels())) < len(usual.kernels()) == len(set(inlined.kernels()))
    assert_array_equal(inlined.result, usual.result)


@pytest.mark.parametrize("sizes", [(8, 8, 8), (32, 64, 256), (7, 33, 100), (1, 2, 1000), (300, 255, 1)])
def test_custom_matmul_tiling(run, sizes):
    flags = {f"cpu_matmul_tiling_{name}_dim": size for name, size in zip("mnk", sizes, strict=True)}
    custom = run(jnp.dot, MATRIX, MATRIX, cpu_enable_custom_matmul_tiling=True, **flags)
    assert int(custom.kernels()[0][1]) == np.prod([-(-256 // size) for size in sizes])
    assert_array_equal(custom.result, MATRIX @ MATRIX)
    assert run(jnp.dot, MATRIX, MATRIX, **flags).kernels() == run(jnp.dot, MATRIX, MATRIX).kernels()


def test_custom_tiling_of_a_convolution(run):
    def convolve(x, kernel):
        return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    operands = MATRIX.reshape(2, 32, 32, 32), MATRIX[:36].reshape(3, 3, 32, 32)
    usual, custom = run(convolve, *operands), run(convolve, *operands, cpu_enable_custom_matmul_tiling=True)
    assert custom.kernels() != usual.kernels()
    assert_array_equal(custom.result, usual.result)


@pytest.mark.parametrize("traced", [False, True])
def test_xprof_traceme(run, tmp_path, traced):
    outcome = run(lambda x: jnp.fft.fft(x @ x), MATRIX, cpu_enable_xprof_traceme=traced)
    with jax.profiler.trace(tmp_path / "profile"), jax.profiler.TraceAnnotation("both runs"):
        jax.block_until_ready([outcome.compiled(MATRIX) for _ in range(2)])
    (file,) = tmp_path.glob("profile/**/*.trace.json.gz")
    events = json.loads(gzip.decompress(file.read_bytes()))["traceEvents"]
    (whole,) = [event for event in events if event.get("name") == "both runs"]
    for pattern in (r"kernel_\w+ x\d+: .*dot_general", "fft: "):
        spans = [event for event in events if re.match(pattern, event.get("name", ""))]
        assert len(spans) == 2  # On the CPU, with or without the flag.
        assert all(
            whole["ts"] < span["ts"] < span["ts"] + span["dur"] < whole["ts"] + whole["dur"] for span in spans
        )


def test_fast_min_max(run):
    ones, nans = np.ones(64, np.float32), np.full(64, np.nan, np.float32)

    def both_ways(a, b):
        return jnp.stack([jnp.maximum(a, b), jnp.maximum(b, a + 0.5)])

    assert np.isnan(run(both_ways, ones, nans).result).all()
    assert not np.isnan(run(both_ways, ones, nans, cpu_enable_fast_min_max=True).result).all()


def test_fast_math_reassociates(run):
    def cancel(x, y):
        return (x + y) - y, (x + 1e9) + -1e9

    operands = VECTOR, np.full_like(VECTOR, 1e9)
    assert_array_equal(run(cancel, *operands).result, 0)
    assert_array_equal(run(cancel, *operands, cpu_enable_fast_math=True).result, [VECTOR, VECTOR])


def with_and_without(run, rule, function, *arguments):
    """The results with an honor flag on and off. Alone, neither it nor fast math changes anything."""
    off = {"cpu_fast_math_honor_" + rule: False}
    strict = run(function, *arguments).result
    assert_array_equal(run(function, *arguments, **off).result, strict)
    assert_array_equal(run(function, *arguments, cpu_enable_fast_math=True).result, strict)
    return strict, run(function, *arguments, cpu_enable_fast_math=True, **off).result


def test_honor_nans(run):
    x = np.float32([np.nan, 1])
    strict, relaxed = with_and_without(run, "nans", lambda x: (jnp.isnan(x), x * 0), x)
    assert_array_equal(strict, [[1, 0], [np.nan, 0]])
    assert_array_equal(relaxed, 0)


def test_honor_infs(run):
    x = np.float32([np.inf, np.nan, 1])
    strict, relaxed = with_and_without(run, "infs", lambda x: (jnp.isinf(x), jnp.isfinite(x)), x)
    assert_array_equal(strict, [[1, 0, 0], [0, 0, 1]])
    assert_array_equal(relaxed, [[0, 0, 0], [1, 0, 1]])


@pytest.mark.parametrize("function", [jnp.exp, jnp.expm1, jnp.tanh, jax.nn.sigmoid, lambda x: x**x])
def test_honor_functions(run, function):
    strict, relaxed = with_and_without(run, "functions", function, VECTOR)
    assert 5e-7 < np.abs(relaxed / strict - 1).max() < 3e-4


def test_honor_division(run):
    strict, relaxed = with_and_without(run, "division", lambda x, y: x / y, VECTOR, np.float32(7))
    assert_array_equal(strict, VECTOR / np.float32(7))
    assert_array_equal(relaxed, VECTOR * (1 / np.float32(7)))
    assert (strict != relaxed).any()


def test_excess_precision(run):
    x = VECTOR.astype(jnp.bfloat16)
    wide = x.astype(np.float32)
    assert_array_equal(run(lambda x: x * x - x, x).result, (wide * wide - wide).astype(x.dtype))
    assert_array_equal(run(lambda x: x * x - x, x, allow_excess_precision=False).result, x * x - x)


def test_ftz(run):
    def functions(x):
        return x * 0.5, jnp.sqrt(x), jnp.log(x), lax.rsqrt(x), x.astype(jnp.bfloat16).astype(x.dtype)

    x = np.full(100_000, 2.0**-130, np.float32)
    assert_array_equal(run(functions, x).result[0], 0)
    for result, expected in zip(
        run(functions, x, cpu_ftz=False).result,
        [2.0**-131, 2.0**-65, -130 * np.log(2), 2.0**65, 2.0**-130],
        strict=True,
    ):
        assert_allclose(result.astype(float), expected, rtol=1e-6)


def test_optimization_level(run):
    def function(x):
        return many_kernels(x), lax.fori_loop(0, 100, lambda _, y: jnp.cos(y), x[:3]), layers(MATRIX * x[0])

    usual, plain = run(function, VECTOR), run(function, VECTOR, backend_optimization_level=0)
    assert len(plain.dumped("s")) > len(usual.dumped("s"))
    jax.tree.map(assert_array_equal, plain.result, usual.result)


def test_choosing_passes(run):
    def passes(**flags):
        outcome = run(lambda x: x * x + x, MATRIX, **flags)
        assert_array_equal(outcome.result, MATRIX * MATRIX + MATRIX)
        return set(re.findall(r"ms  (\S+)", outcome.dumped("pass_times.txt")))

    assert passes() - passes(disable_hlo_passes="cse,rematerialization,simplify") == {"cse", "simplify"}
    assert passes(enable_hlo_passes_only="dce") & {"cse", "dce", "inline-calls"} == {"dce", "inline-calls"}
    with pytest.raises(jax.errors.JaxRuntimeError, match="did you mean 'simplify'"):
        passes(disable_hlo_passes="simplfy")


def test_choosing_what_to_dump(run):
    assert not run(jnp.sin, VECTOR, dump_hlo_module_re="^other").folder.exists()
    outcome = run(lambda x: x * x + x, VECTOR, dump_hlo_module_re="lambda", dump_hlo_pass_re="^contract")
    assert "multiply-add(" in outcome.dumped("*.after_contract-multiply-add.txt")
    assert len(list(outcome.folder.glob("*.[0-9]*.after_*"))) == 1


def test_dumps_go_to_standard_output_if_there_is_no_directory(run, capfd):
    outcome = run(jnp.sin, VECTOR, dump_to="", dump_hlo_as_text=True)
    assert " sine(" in capfd.readouterr().out
    outcome.compiled.as_text()
    assert capfd.readouterr().out == ""
    with pytest.raises(jax.errors.JaxRuntimeError, match="need --xla_dump_to"):
        run(jnp.sin, VECTOR, dump_to="", dump_hlo_as_proto=True)


def test_drawn_dumps_keep_names_as_text(run):
    def function(x):
        with jax.named_scope('<script>"];&lt;\\'):
            return jnp.sin(x).sum()

    outcome = run(function, VECTOR, dump_hlo_as_text=True, dump_hlo_as_dot=True, dump_hlo_as_html=True)
    hlo = outcome.dumped("after_optimizations.txt")
    assert "<script>" in hlo

    tags, texts = [], []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(outcome.dumped("after_optimizations.html"))
    assert hlo in "".join(texts)
    assert {tag for tag, _ in tags} == {"meta", "title", "style", "pre", "span", "a"}
    targets = [hlo.splitlines()[int(attributes["href"][2:])] for tag, attributes in tags if tag == "a"]
    assert any(" sine(" in line for line in targets) and any(line.endswith("{") for line in targets)

    graph = outcome.dumped("after_optimizations.dot")
    nodes = {opcode: node for node, opcode in re.findall(r'(n\d+) \[label="[^"(]* ([a-z-]+)\(', graph)}
    assert f"{nodes['sine']} -> {nodes['reduce']};" in graph
    assert "<script>" in graph and "script" not in re.sub(r'"(\\.|[^"\\])*"', "", graph)
    assert not list(run(function, VECTOR, dump_hlo_as_dot=True).folder.glob("*optimizations.txt"))


def test_proto_dump_is_the_description_in_the_executable(run):
    outcome = run(jnp.sin, VECTOR, dump_hlo_as_proto=True)
    (file,) = outcome.folder.glob("*.thunks.pb")
    assert b"kernel_" in file.read_bytes()
    assert file.read_bytes() in serialize_executable.serialize(outcome.compiled)[0]


def test_snapshots(run):
    outcome = run(lambda x, y: (x + y, x > 1), VECTOR, np.float32(2), dump_hlo_snapshots=True)
    outcome.compiled(-VECTOR, np.float32(3))
    saved = {".".join(file.name.split(".")[-3:-1]): np.load(file) for file in outcome.folder.glob("*.npy")}
    assert len(saved) == 8
    assert_array_equal(saved["run_0.result_1"], VECTOR > 1)
    assert_array_equal(saved["run_1.argument_0"], -VECTOR)
    assert_array_equal(saved["run_1.result_0"], 3 - VECTOR)
