"""What JAX can ask of a compiled program."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from numpy.testing import assert_array_equal

X = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7


def test_text_is_the_optimized_program():
    compiled = jax.jit(lambda x: jnp.tanh(x.T.T)).lower(X).compile()
    assert "tanh(" in compiled.as_text() and "transpose(" not in compiled.as_text()
    assert "tanh(" in compiled.runtime_executable().hlo_modules()[0].to_string()


def test_memory_and_cost_analysis():
    compiled = jax.jit(lambda x, y: x + y @ y, donate_argnums=0).lower(X, X).compile()
    memory = compiled.memory_analysis()
    assert memory.argument_size_in_bytes == 2 * X.nbytes
    assert memory.output_size_in_bytes == memory.alias_size_in_bytes == X.nbytes
    assert memory.generated_code_size_in_bytes > 0
    assert compiled.cost_analysis()["flops"] == pytest.approx(2 * 64**3, rel=0.6)
    assert compiled.cost_analysis()["bytes accessed"] >= 2 * X.nbytes


def test_compiler_options_apply_to_one_program(tmp_path):
    options = {
        "xla_dump_to": str(tmp_path),
        "xla_cpu_multi_thread_eigen": False,
        "xla_cpu_prefer_vector_width": 128,
    }
    assert_array_equal(jax.jit(lambda x: x @ x, compiler_options=options)(X), X @ X)
    dumped = set(tmp_path.iterdir())
    jax.jit(lambda x: x * 11)(X)
    assert dumped and set(tmp_path.iterdir()) == dumped


@pytest.mark.parametrize(
    ("options", "message"),
    [({"xla_dump_too": "x"}, "xla_dump_to'"), ({"xla_cpu_multi_thread_eigen": "often"}, "not a valid bool")],
)
def test_bad_compiler_options_are_exceptions(options, message):
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        jax.jit(jnp.sin, compiler_options=options)(X)


def test_a_missing_operation_is_named_with_its_source_line():
    with pytest.raises(
        jax.errors.JaxRuntimeError, match=r"(?s)(?=.*no_such_target)(?=.*test_executables.py:\d+)"
    ):
        jax.jit(lambda x: jax.ffi.ffi_call("no_such_target", x)(x))(X)


def test_serialization_round_trip():
    compiled = jax.jit(lambda x: x @ X + 1).lower(X).compile()
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=jax.devices()[:1]
    )
    assert_array_equal(loaded(X), X @ X + 1)
    assert loaded.as_text() == compiled.as_text()


def test_persistent_cache_serves_a_later_process(run_python, tmp_path):
    def count_hits(platforms):
        done = run_python(
            """
            events = []
            jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
            assert int(jax.jit(lambda x: (x * x).sum())(np.arange(4))) == 14
            print(events.count("/jax/compilation_cache/cache_hits"))
            """,
            JAX_PLATFORMS=platforms,
            JAX_COMPILATION_CACHE_DIR=tmp_path,
            JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0,
            JAX_RAISE_PERSISTENT_CACHE_ERRORS=True,
        )
        return int(done.stdout)

    assert [count_hits(platforms) for platforms in ("kiln", "kiln", "cpu")] == [0, 1, 0]


def test_a_damaged_cache_entry_is_compiled_again(run_python, tmp_path):
    run_python(
        """
        import os, pathlib, warnings
        from jax._src import compilation_cache as cache

        def run():
            jax.clear_caches()
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                result = jax.jit(lambda x: x * np.float32([3, 5, 7]))(np.ones(3, np.float32))
            assert result.tolist() == [3, 5, 7]
            return len(caught)

        assert run() == run() == 0
        (path,) = pathlib.Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("*-cache")
        stored = path.read_bytes()
        plain = cache.decompress_executable(stored)
        entries = [b"", stored[: len(stored) // 2], cache.compress_executable(plain[:-9])]
        # Inside the compression, which may not notice: a weight, and bytes from all over.
        for i in [plain.rindex(np.float32(5).tobytes()), *range(plain.index(b"KILNEXE"), len(plain), 199)]:
            entries.append(cache.compress_executable(plain[:i] + bytes([plain[i] ^ 1]) + plain[i + 1 :]))
        for entry in entries:
            path.write_bytes(entry)
            assert run() > 0
        """,
        JAX_COMPILATION_CACHE_DIR=tmp_path,
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0,
    )
