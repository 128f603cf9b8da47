"""Dispatch of programs for several devices: placement, donation, callbacks, failure and caching."""

import concurrent.futures

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback, serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_array_equal

X = np.arange(8, dtype=np.float32).reshape(4, 2)


@pytest.fixture(params=[1, -1], ids=["in_order", "reversed"])
def rows(request):
    return NamedSharding(Mesh(jax.devices()[:: request.param], "x"), P("x"))


def per_device(rows, function, **options):
    return jax.jit(jax.shard_map(function, mesh=rows.mesh, in_specs=P("x"), out_specs=P("x")), **options)


def test_each_device_has_its_place_in_the_mesh(rows):
    result = per_device(rows, lambda x: x + 10 * jax.lax.axis_index("x"))(X)
    for place, device in enumerate(rows.mesh.devices):
        (shard,) = (shard for shard in result.addressable_shards if shard.device == device)
        assert_array_equal(shard.data, X[2 * place : 2 * place + 2] + 10 * place)


def test_jax_reads_back_the_shardings_that_kiln_chose(rows):
    compiled = jax.jit(lambda x: (x.T, x.sum(0))).lower(jax.device_put(X, rows)).compile()
    assert [sharding.spec for sharding in compiled.output_shardings] == [P(None, "x"), P()]
    assert "all-reduce" in compiled.as_text()


def test_donation_reuses_every_shard(rows):
    addresses = lambda array: [shard.data.unsafe_buffer_pointer() for shard in array.addressable_shards]
    step = per_device(rows, lambda x: x + jax.lax.pmin(x, "x"), donate_argnums=0)
    x = (jax.device_put(X, rows) + 0).block_until_ready()
    before = addresses(x)
    result = step(x)
    assert x.is_deleted() and addresses(result) == before
    assert_array_equal(result, X + np.tile(X[:2], (2, 1)))


def test_donation_waits_for_a_reader_on_one_device(rows):
    slow_sum = jax.jit(lambda x: jax.lax.fori_loop(0, 2000, lambda i, total: total + x.ravel()[i % 4], 0.0))
    step = per_device(rows, lambda x: x + 1, donate_argnums=0)
    x, sums = jax.device_put(X, rows) + 0, []
    for _ in range(3):
        sums.append(slow_sum(x.addressable_shards[1].data))
        x = step(x)
    assert [float(total) for total in sums] == [500 * (22 + 4 * count) for count in range(3)]


def test_one_devices_failure_stops_the_others(rows):
    def fail_on_second(place):
        if place == 1:
            raise ValueError("the second device fails")
        return place

    def body(x):
        place = jax.lax.axis_index("x")
        return x + jax.lax.psum(
            io_callback(fail_on_second, jax.ShapeDtypeStruct((), np.int32), place) + place, "x"
        )

    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="the second device fails"):
        per_device(rows, body)(X).block_until_ready()
    assert jax.device_put(X, rows).sum() == 28


def test_a_callback_may_run_another_program_on_the_same_devices(rows):
    total = jax.jit(jnp.sum)
    inner = lambda x: np.asarray(x) * np.asarray(total(jax.device_put(X, rows)))
    assert_array_equal(per_device(rows, lambda x: jax.pure_callback(inner, x, x))(X), 28 * X)


def test_a_callback_is_outside_its_callers_mesh(rows):
    with jax.set_mesh(rows.mesh):
        assert_array_equal(per_device(rows, lambda x: jax.pure_callback(lambda x: x * 2, x, x))(X), 2 * X)


def test_inspecting_a_sharding_and_custom_partitioning(rows):
    transpose = custom_partitioning(lambda x: x.T)
    transpose.def_partition(partition=None, sharding_rule="i j -> j i")
    seen = []

    @jax.jit
    def inspected(x):
        jax.debug.inspect_array_sharding(y := transpose(x), callback=seen.append)
        return y

    assert_array_equal(inspected(jax.device_put(X, rows)), X.T)
    assert [sharding.shard_shape((2, 4)) for sharding in seen] == [(2, 2)]


def test_threads_run_collectives_in_opposite_device_orders():
    def sums(order):
        rows = NamedSharding(Mesh(jax.devices()[::order], "x"), P("x"))
        total = jax.jit(jnp.sum)
        return {float(total(jax.device_put(X, rows))) for _ in range(50)}

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sums, [1, -1, 1, -1])) == [{28}] * 4


def test_a_serialized_executable_keeps_its_devices_and_shardings(rows):
    x = jax.device_put(X, rows)
    saved = serialize_executable.serialize(jax.jit(lambda x: x - x.mean(0)).lower(x).compile())
    result = serialize_executable.deserialize_and_load(*saved, execution_devices=list(rows.mesh.devices))(x)
    assert result.sharding == rows
    assert_array_equal(result, X - X.mean(0))
