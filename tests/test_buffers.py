"""Arrays in and out: NumPy, DLPack, donation, memory kinds and layouts."""

import gc
import weakref

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.experimental.layout import Format, Layout
from numpy.testing import assert_array_equal

increment = jax.jit(lambda x: x + 1, donate_argnums=0)


def ramp(size=4096, offset=0):
    """0, 1, 2... at `offset` bytes past a 64-byte boundary."""
    memory = np.empty(4 * size + 128, np.uint8)
    array = memory[-memory.ctypes.data % 64 + offset :][: 4 * size].view(np.float32)
    array[:] = np.arange(size)
    return array


@pytest.mark.parametrize(
    "name",
    [
        "bool",
        "int2",
        "int4",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint2",
        "uint4",
        "uint8",
        "uint16",
        "uint32",
        "uint64",
        "float4_e2m1fn",
        "float8_e3m4",
        "float8_e4m3",
        "float8_e4m3fn",
        "float8_e4m3fnuz",
        "float8_e4m3b11fnuz",
        "float8_e5m2",
        "float8_e5m2fnuz",
        "float8_e8m0fnu",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
        "complex128",
    ],
)
def test_every_element_type_round_trips(name):
    array = np.arange(-3, 12).reshape(3, 5).astype(name)
    with jax.enable_x64():
        result = np.asarray(jax.jit(lambda x: x[::-1])(array))
    assert result.dtype == array.dtype
    assert result.tobytes() == array[::-1].tobytes()


def test_unused_bits_of_narrow_elements_are_ignored():
    array = np.uint8([0xF1, 0x2F]).view(ml_dtypes.uint4)
    assert_array_equal(jnp.asarray(array).astype(jnp.int32), [1, 15])


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x.transpose(0, 2, 1),
        lambda x: x[::-1, ::2, 1:],
        lambda x: x[:, :0],
        lambda x: x[1, 2, 3],
        lambda x: np.broadcast_to(x[:, :1], (16, 5, 32)),
    ],
)
def test_strided_arrays(view):
    array = view(ramp().reshape(16, 8, 32))
    assert_array_equal(jax.device_put(array), array)


def test_aligned_arrays_are_shared_both_ways():
    array = ramp()
    assert np.shares_memory(np.asarray(jax.device_put(array)), array)
    result = jnp.arange(100.0)
    assert np.asarray(result).ctypes.data == result.unsafe_buffer_pointer()


@pytest.mark.parametrize(("size", "offset"), [(4096, 16), (8, 0)])
def test_other_arrays_can_be_overwritten_afterwards(size, offset):
    array = ramp(size, offset)
    placed = jax.device_put(array)
    array[:] = 0
    assert_array_equal(placed, np.arange(size))


def test_a_shared_array_lives_as_long_as_it_is_needed():
    array = ramp()
    placed, source = jax.device_put(array), weakref.ref(array.base)
    del array
    assert placed[-1] == 4095 and source() is not None
    del placed
    gc.collect()
    assert source() is None


def test_donation_updates_in_place():
    x = jnp.zeros(100_000)
    address, result = x.unsafe_buffer_pointer(), x
    for _ in range(50):
        result = increment(result)
    assert x.is_deleted() and result.unsafe_buffer_pointer() == address
    assert_array_equal(result, 50)
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        increment(x)


@pytest.mark.parametrize("share", [jax.device_put, jnp.from_dlpack, lambda array: array])
def test_donation_never_writes_to_a_numpy_array(share):
    array = ramp()
    assert_array_equal(increment(share(array)), ramp() + 1)
    assert_array_equal(array, ramp())


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_donation_never_writes_to_an_exported_view(export):
    x = jnp.arange(4096.0)
    view = export(x)
    assert_array_equal(increment(x), ramp() + 1)
    assert_array_equal(view, ramp())


def test_donating_one_array_twice_is_an_exception():
    x = jnp.ones(3)
    with pytest.raises((RuntimeError, ValueError), match="donated"):
        jax.jit(lambda a, b: (a + 1, b + 2), donate_argnums=(0, 1))(x, x)


def test_a_view_outlives_deletion():
    x = jnp.arange(4096.0)
    view = np.asarray(x)
    x.delete()
    jnp.zeros(4096).block_until_ready()
    assert_array_equal(view, ramp())


def test_any_nonzero_byte_is_true():
    flags = jnp.array(np.array([0, 1, 96, 255], np.uint8).view(bool))
    assert_array_equal(np.asarray(flags).view(np.uint8), [0, 1, 1, 1])
    assert_array_equal(flags.view(np.uint8), [0, 1, 1, 1])


def test_dlpack_shares_at_any_element_offset():
    array = ramp(offset=4)
    imported = jnp.from_dlpack(array)
    assert np.shares_memory(np.from_dlpack(imported), array)
    assert_array_equal(imported * 2, array * 2)


def test_dlpack_copies_on_request():
    array = ramp()
    imported = jnp.from_dlpack(array, copy=True)
    array[:] = 0
    assert_array_equal(imported, ramp())


@pytest.mark.parametrize("array", [ramp().reshape(16, 8, 32).transpose(2, 0, 1), ramp(offset=2)])
def test_dlpack_copies_what_it_cannot_share_unless_forbidden(array):
    assert_array_equal(jnp.from_dlpack(array) + 0, array)
    with pytest.raises((RuntimeError, ValueError), match="requires a copy"):
        jnp.from_dlpack(array, copy=False)


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_memory_kinds(kind):
    sharding = jnp.ones(1).sharding.with_memory_kind(kind)
    for placed in (
        jax.device_put(jnp.ones(3), sharding),
        jax.jit(jnp.abs, out_shardings=sharding)(-np.ones(3)),
    ):
        assert placed.sharding.memory_kind == kind
        assert_array_equal(placed, [1, 1, 1])


def test_layouts_are_row_major():
    x = jnp.ones((2, 3, 4))
    compiled = jax.jit(jnp.transpose).lower(x).compile()
    for array_format in x.format, compiled.output_formats, compiled.input_formats[0][0]:
        assert array_format.layout.major_to_minor == (0, 1, 2)


def test_a_requested_layout_is_reported_back_and_changes_no_value():
    array = ramp().reshape(128, 32)
    by_columns = Format(Layout(major_to_minor=(1, 0)), jnp.ones(1).sharding)
    placed = jax.device_put(array, by_columns)
    result = jax.jit(jnp.negative, in_shardings=by_columns, out_shardings=by_columns)(placed)
    assert placed.format.layout.major_to_minor == result.format.layout.major_to_minor == (1, 0)
    for value in np.from_dlpack(result), np.asarray(result), result + 0:
        assert_array_equal(value, -array)


def test_memory_stats_count_live_arrays():
    gc.collect()
    before = jax.devices()[0].memory_stats()["bytes_in_use"]
    x = jnp.ones(2**22).block_until_ready()
    assert jax.devices()[0].memory_stats()["bytes_in_use"] - before >= x.nbytes
