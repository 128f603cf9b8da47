"""How the GPU backends join JAX: selection, settings, the cache and users' FFI targets."""

import ctypes

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import sparse
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.skipif(
    "kiln_emulator" not in str(jax.devices()[0]), reason="needs --platforms=kiln_emulator"
)


def test_the_emulator_stands_in_for_cuda():
    assert [repr(device) for device in jax.devices()] == [f"KilnEmulatorDevice(id={i})" for i in (0, 1)]
    assert jax.devices("cuda") == jax.devices("gpu") == jax.devices()
    assert jax.devices()[0].compute_capability == "9.0"
    assert repr(jax.devices("cpu")[0]) == "KilnDevice(id=0)"
    assert jax.jit(lambda: jax.lax.platform_dependent(cuda=lambda: 1, default=lambda: 0))() == 1


def test_beside_both_cpu_backends(run_python):
    done = run_python(
        """
        devices = [jax.devices(name)[0] for name in ("kiln_emulator", "kiln", "cpu", "kiln_emulator")]
        x = np.int32([1, 2])
        for device in devices:
            x = jax.jit(lambda x: 2 * jax.pure_callback(np.negative, x, x))(jax.device_put(x, device))
            assert x.device == device
        print(x, len(set(devices)), jnp.ones(1).device, devices[0].client.platform_version.split()[-1])
        """,
        JAX_PLATFORMS="kiln,kiln_emulator,cpu",
        KILN_EMULATOR_WARP_SIZE=64,
    )
    assert done.stdout.split() == ["[16", "32]", "3", "kiln:0", "emulator64"]


def test_the_cache_keeps_targets_apart(run_python, tmp_path):
    done = run_python(
        """
        import os, jax.extend
        hits = []
        jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
        for warp_size in "32", "64", "32":
            os.environ["KILN_EMULATOR_WARP_SIZE"] = warp_size
            jax.extend.backend.clear_backends()
            print(int(jax.jit(jnp.sum)(np.arange(100))), sum(hits))
        """,
        JAX_COMPILATION_CACHE_DIR=tmp_path,
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0,
    )
    assert done.stdout.splitlines() == ["4950 0", "4950 0", "4950 1"]


def test_sparse_products_need_no_plugin_of_jaxs():
    matrix = jnp.array([[2.0, 0], [1, 3]])
    assert_array_equal(sparse.CSR.fromdense(matrix) @ jnp.ones(2), [2, 4])


def test_targets_registered_early_survive_another_plugins_start(run_python, request):
    done = run_python(
        f"""
        import ctypes, jaxlib.xla_client
        library = ctypes.CDLL({str(request.path.parents[1] / "libffi_targets.so")!r})
        jax.ffi.register_ffi_target("scale", jax.ffi.pycapsule(library.scale_by_position), platform="CUDA")
        jaxlib.xla_client.register_custom_call_handler("CUDA", lambda *_: None)
        x = jnp.ones(3)
        print(jax.ffi.ffi_call("scale", x)(x, factor=np.float32(2)))
        # Nor does exit wait for a loop that never ends.
        jax.jit(lambda x: jax.lax.while_loop(lambda x: x < 2, jnp.sin, x))(0.5)
        """
    )
    assert done.stdout.strip() == "[0. 2. 4.]"


def test_a_target_registered_for_cuda_gets_the_stream(request):
    library = ctypes.CDLL(str(request.path.parents[1] / "libffi_targets.so"))
    jax.ffi.register_ffi_target("copy_on_stream", jax.ffi.pycapsule(library.copy_on_stream), platform="CUDA")
    streams = []

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    def copy(to, source, size, stream):
        streams.append(stream)
        ctypes.memmove(to, source, size)
        return 0

    function = np.uint64(ctypes.cast(copy, ctypes.c_void_p).value)
    step = jax.jit(lambda x: jax.ffi.ffi_call("copy_on_stream", x)(x + 1, function=function) * 2)
    assert_array_equal(step(jnp.arange(4)), [2, 4, 6, 8])
    assert streams == [jax.devices()[0].get_stream_for_external_ready_events()]
    with pytest.raises(jax.errors.JaxRuntimeError, match="copy_on_stream"):
        step(jax.device_put(np.arange(4), jax.devices("cpu")[0]))
