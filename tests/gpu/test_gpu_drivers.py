"""kiln_cuda and kiln_rocm under JAX, on drivers that check every call and whose kernels do nothing."""

import os
import sys
import textwrap

import pytest

DRIVERS = {"cuda": "libcuda.so.1", "rocm": "libamdhip64.so.7"}


@pytest.fixture
def run_on_driver(run_python, request):
    folder = request.path.parents[2] / "xla/stream_executor/test_drivers"
    if not (folder / DRIVERS["cuda"]).exists():
        pytest.skip("needs the test drivers that Bazel builds")

    def run(platform, program, **options):
        prelude = f"""
            import ctypes
            driver = ctypes.CDLL({DRIVERS[platform]!r})
            driver.KilnTestDriverTakeRefusals.restype = ctypes.c_char_p
            """
        check = "assert not (refusals := driver.KilnTestDriverTakeRefusals()), refusals"
        source = "\n".join([textwrap.dedent(prelude), textwrap.dedent(program), check])
        path = os.pathsep.join([os.path.join(sys.base_prefix, "bin"), os.environ["PATH"]])  # For ld.lld.
        return run_python(
            source, JAX_PLATFORMS=f"kiln_{platform}", LD_LIBRARY_PATH=folder, PATH=path, **options
        )

    return run


@pytest.mark.parametrize(
    ("platform", "description"),
    [("cuda", "KilnCudaDevice(id=1) 9.0 2"), ("rocm", "KilnRocmDevice(id=1) gfx942 10")],
)
def test_a_session_breaks_no_rule(run_on_driver, platform, description):
    done = run_on_driver(
        platform,
        """
        first, second = jax.devices()
        array = np.arange(3_000_000, dtype=np.int32)
        moved = jax.device_put(jax.device_put(array, first), second)
        assert np.array_equal(jnp.from_dlpack(moved), array)
        print(repr(second), second.compute_capability, int(moved.__dlpack_device__()[0]))

        class Foreign:
            __cuda_array_interface__ = moved.__cuda_array_interface__
        assert jnp.asarray(Foreign()).device == second

        negated = jax.jit(lambda x: jax.pure_callback(np.negative, x, x))(np.int32([1, 2]))
        assert negated.tolist() == [-1, -2]

        step, x = jax.jit(lambda x: x + 1, donate_argnums=0), jax.device_put(np.ones(8, np.float32))
        address, launches = x.unsafe_buffer_pointer(), driver.KilnTestDriverCount(b"Launch")
        for _ in range(100):
            x = step(x)
        assert x.block_until_ready().unsafe_buffer_pointer() == address
        assert driver.KilnTestDriverCount(b"Launch") == launches + 100
        assert first.memory_stats()["bytes_limit"] == 768 << 20 == first.memory_stats()["pool_bytes"]
        """,
    )
    assert done.stdout.strip() == description


def test_settings_pick_the_devices_and_bound_their_memory(run_on_driver):
    run_on_driver(
        "cuda",
        """
        jax.config.update("jax_cuda_visible_devices", "1")
        (device,) = jax.devices()
        assert (device.id, device.local_hardware_id) == (0, 1)
        x = jax.device_put(np.ones(2**20, np.float32))
        assert device.memory_stats()["pool_bytes"] < device.memory_stats()["bytes_limit"] == 32 << 20
        # Each result takes an eighth of the pool, so running ahead must not exhaust it.
        for _ in range(100):
            x = jnp.negative(x)
        try:
            jax.device_put(np.ones(2**23, np.float32))
        except jax.errors.JaxRuntimeError as error:
            assert "RESOURCE_EXHAUSTED" in str(error)
        else:
            raise AssertionError("the pool has no limit")
        x.block_until_ready()
        """,
        XLA_PYTHON_CLIENT_PREALLOCATE="false",
        XLA_PYTHON_CLIENT_MEM_FRACTION=1 / 32,
    )


def test_a_kernels_fault_reaches_whoever_waits(run_on_driver, tmp_path):
    done = run_on_driver(
        "cuda",
        """
        import glob, os, re
        compiled = jax.jit(lambda x: x + 1).lower(np.float32(1)).compile()
        (thunks,) = glob.glob(os.environ["XLA_FLAGS"].partition("=")[2] + "/*thunks.txt")
        driver.KilnTestDriverFail(re.search(rb"kernel_\\w+", open(thunks, "rb").read())[0], 0, 700)
        compiled(compiled(np.float32(1))).block_until_ready()
        """,
        XLA_FLAGS=f"--xla_dump_to={tmp_path}",
        expect_failure=True,
    )
    assert "JaxRuntimeError" in done.stderr and "faulted" in done.stderr


def test_a_machine_without_a_gpu_gets_a_clear_error(run_on_driver):
    done = run_on_driver("cuda", "jax.devices()", expect_failure=True, KILN_TEST_DRIVER_DEVICES=0)
    assert "Unable to initialize backend 'kiln_cuda'" in done.stderr and "There is no device" in done.stderr
