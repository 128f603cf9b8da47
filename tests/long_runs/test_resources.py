"""The memory and the processors that a process may use, and the checked mode."""

import os

import jax
import jax.numpy as jnp
import kiln
import pytest
from kiln import _c_api


def test_a_request_beyond_any_machine_lists_the_largest_buffers():
    def outer(x):
        return jnp.sort(x[:, None] * x).sum(axis=0)

    x = jnp.ones(1 << 20)
    with pytest.raises(
        jax.errors.JaxRuntimeError, match=r"(?s)RESOURCE_EXHAUSTED.*4.00 TiB  temporary.*test_res"
    ):
        jax.jit(outer)(x).block_until_ready()
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"4.00 TiB  result 0 f32\[1048576,1048576\]"):
        jnp.outer(x, x)
    assert jax.jit(outer)(x[:3]).tolist() == [3, 3, 3]


def test_the_process_works_after_running_out(run_python):
    run_python(
        """
        import kiln, os, resource

        def fails(action, message):
            try:
                jax.block_until_ready(action())
            except (jax.errors.JaxRuntimeError, kiln.Error) as error:
                assert message in str(error), error
            else:
                raise AssertionError("there was room")
            assert jnp.ones(3).sum() == 3

        ones = lambda megabytes: jnp.ones(megabytes << 18)
        kept = [ones(8) for _ in range(7)]
        fails(lambda: ones(12), "7 of 8.00 MiB")
        fails(lambda: jax.device_put(np.ones(24 << 18)[::2]), "7 of 8.00 MiB")
        del kept

        # Queued runs must not take the memory that those before them need.
        step, x = jax.jit(lambda x: jnp.sort(x) + 1), ones(6)
        for _ in range(12):
            x = step(x)
        assert x[0] == 13

        fails(lambda: kiln.compile(lambda n: jnp.sort(ones(99) * n)[5], 1.0)(1.0), "temporary")
        weights = np.ones(70 << 18, np.float32)
        weights[0] = 2
        fails(lambda: jax.jit(lambda i: jnp.asarray(weights)[i])(0), "allocating 73400320 bytes")

        # The system itself refuses.
        del x
        fill = jax.jit(lambda: ones(56)).lower().compile()
        fails(lambda: ones(65), "0 B free")
        mapped = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
        resource.setrlimit(resource.RLIMIT_AS, (mapped + (8 << 20), -1))
        try:
            fill()
        except jax.errors.JaxRuntimeError as error:
            assert "56.00 MiB  result 0" in str(error)
        else:
            raise AssertionError("there were addresses")
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        assert fill()[9] == 1
        """,
        KILN_MEMORY_LIMIT=64 << 20,
    )


def test_an_affinity_mask_sets_the_thread_count(run_python):
    run_python(
        """
        import glob, os
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        x = jnp.ones((500, 500))
        assert (x @ x)[0, 0] == 500
        names = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
        assert "kiln stream\\n" in names and "kiln worker\\n" not in names
        """,
        KILN_NUM_THREADS=None,
    )


def test_checked_mode_runs_programs_and_blames_an_overstep(run_python):
    done = run_python(
        """
        import ctypes, os, resource, signal
        from jax.experimental.buffer_callback import buffer_callback

        def model(x):
            y = jax.lax.fori_loop(0, 3, lambda _, x: jnp.tanh(x @ x.T @ x), x)
            return x + 1, jnp.sort(y, axis=0).max(), abs(jnp.fft.rfft(x))[0, 0]

        x, largest, total = jax.jit(model, donate_argnums=0)(jnp.ones((67, 131)))
        assert (x == 2).all() and largest == 1 and abs(total - 131) < 1e-3

        def overstep(_, result):
            ctypes.memset(np.asarray(result).ctypes.data, 0, 13)

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        call = jax.jit(buffer_callback(overstep, jax.ShapeDtypeStruct((3,), np.float32))).lower().compile()
        if (child := os.fork()) == 0:
            call()
            os._exit(0)
        assert os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGSEGV
        """,
        KILN_CHECKED=1,
    )
    assert "0 bytes after the end of result 0 f32[3] (12 B)\n  in custom-call" in done.stderr


def test_memory_that_is_granted_but_not_yet_written_counts():
    buffers = []  # Linux would grant each. None is ever written.
    third = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") // 3
    with pytest.raises(kiln.Error, match="Out of memory"):
        buffers.extend(_c_api.allocate_buffer(third) for _ in range(100))


def test_avx2_code_reads_nothing_under_a_constant_mask(run_python):
    run_python(
        """
        def cropped(x, row, fill):
            return jax.lax.pad(x + row > 0, fill, [(0, 1, 0), (2, 2, 0), (0, 0, 0), (-2, 2, 0)])

        result = jax.jit(cropped)(np.zeros((2, 17, 2, 6)), np.arange(6.0) - 3, False)
        assert result[0, 2, 0].tolist() == [False, False, True, True, False, False] and result.sum() == 136
        """,
        JAX_ENABLE_X64=1,
        KILN_CHECKED=1,
        KILN_FLAGS="--xla_cpu_max_isa=AVX2",
    )
