"""Arrays on two GPUs: transfers, donation, host memory and exchange with other libraries."""

import concurrent.futures
import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs --platforms=kiln_emulator")

increment = jax.jit(lambda x: x + 1, donate_argnums=0)
RAMP = np.arange(4096, dtype=np.float32)


class CudaArray:
    """What another library would pass: a view of `owner`'s memory."""

    def __init__(self, owner, shape, offset=0, strides=None):
        interface = owner.__cuda_array_interface__
        self.owner = owner
        self.__cuda_array_interface__ = {
            **interface,
            "shape": shape,
            "data": (interface["data"][0] + offset, True),
            "strides": strides,
        }


# Each way of copying: on the compute stream, in one chunk, and in more chunks than are in flight at once.
@pytest.mark.parametrize("size", [0, 5, 100_000, 9_000_001])
def test_round_trip(size):
    array = np.arange(size, dtype=np.int32)
    placed = jax.device_put(array)
    array[:] = 0
    assert np.array_equal(placed, np.arange(size))


def test_programs_wait_for_uploads_and_copies():
    first, second = jax.devices()[:2]
    x = jax.device_put(np.ones(100_000, np.int32), first)
    for device in second, first, second:
        x = increment(jax.device_put(x, device))
    assert x.device == second
    assert_array_equal(x, 4)


def test_donation_reuses_memory_and_deletes_the_argument():
    x = jnp.asarray(RAMP)
    address, result = x.unsafe_buffer_pointer(), x
    for _ in range(100):
        result = increment(result)
    assert x.is_deleted() and result.unsafe_buffer_pointer() == address
    assert_array_equal(result, RAMP + 100)


def test_donation_spares_what_earlier_work_reads():
    double = jax.jit(lambda x: 2 * x)
    x, seen = jnp.asarray(RAMP), []
    for _ in range(10):
        seen.append((double(x), jax.device_put(x, jax.devices()[1])))
        x = increment(x)
    for step, (doubled, copied) in enumerate(seen):
        assert_array_equal(doubled, 2 * (RAMP + step))
        assert_array_equal(copied, RAMP + step)


def test_many_threads_share_a_device():
    def count_from(first):
        x = jnp.asarray(RAMP + first)
        for _ in range(20):
            x = increment(x)
        return float(x[0])

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count_from, range(8))) == [20 + first for first in range(8)]


def test_programs_take_and_give_host_memory():
    on_device = jnp.ones(1).sharding
    on_host = on_device.with_memory_kind("pinned_host")
    placed = jax.device_put(RAMP, on_host)
    step = jax.jit(lambda x: jax.device_put(x, on_device) + 1, out_shardings=on_host, donate_argnums=0)
    result = step(step(placed))
    assert result.sharding.memory_kind == "pinned_host"
    assert np.asarray(result).ctypes.data == result.unsafe_buffer_pointer()
    assert_array_equal(result, RAMP + 2)
    assert_array_equal(jax.device_put(result, on_device), RAMP + 2)


def test_memory_stats_count_only_the_devices_own_memory():
    def in_use():
        gc.collect()
        return np.array([device.memory_stats()["bytes_in_use"] for device in jax.devices()[:2]])

    array, second = np.ones(2**20, np.float32), jax.device_put(0, jax.devices()[1]).sharding
    before = in_use()
    held = jax.block_until_ready(
        [jax.device_put(array, s) for s in (second, second.with_memory_kind("pinned_host"))]
    )
    assert list(np.round((in_use() - before) / array.nbytes)) == [0, 1]
    del held
    assert list(np.round((in_use() - before) / array.nbytes)) == [0, 0]


def test_dlpack_shares_unless_told_to_copy():
    x = jax.device_put(RAMP, jax.devices()[1]) + 1
    assert x.__dlpack_device__()[1] == 1
    shared, copied = jnp.from_dlpack(x), jnp.from_dlpack(x, copy=True)
    assert shared.unsafe_buffer_pointer() == x.unsafe_buffer_pointer() != copied.unsafe_buffer_pointer()
    assert_array_equal(increment(shared), RAMP + 2)
    assert_array_equal(copied, RAMP + 1)
    assert_array_equal(x, RAMP + 1)


def test_cuda_arrays_are_shared_only_if_kernels_can_read_them():
    x = jnp.asarray(RAMP)
    address = x.unsafe_buffer_pointer()
    aligned, misaligned = (jnp.asarray(CudaArray(x, (64,), offset)) for offset in (16, 4))
    assert aligned.unsafe_buffer_pointer() == address + 16
    assert misaligned.unsafe_buffer_pointer() % 16 == 0
    assert_array_equal(aligned * 2, RAMP[4:68] * 2)
    assert_array_equal(misaligned * 2, RAMP[1:65] * 2)


def test_an_array_is_ready_once_its_cuda_interface_has_been_read():
    x = increment(jnp.zeros(1_000_000))
    assert x.__cuda_array_interface__["shape"] == (1_000_000,) and x.is_ready()
    assert not hasattr(jax.device_put(x, jax.devices("cpu")[0]), "__cuda_array_interface__")


def test_a_transposed_cuda_array():
    by_columns = CudaArray(jnp.asarray(RAMP), (128, 32), strides=(4, 512))
    assert_array_equal(jnp.asarray(by_columns), RAMP.reshape(32, 128).T)
