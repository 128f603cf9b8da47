"""Sharded programs give the results of one device, and send and hold only what their shardings imply."""

import collections
import os
import re

os.environ["JAX_PLATFORMS"] = "kiln"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.experimental import io_callback
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

MESH = jax.make_mesh((2, 2), ("x", "y"), (AxisType.Auto,) * 2)
ALL = ("x", "y")


def put(array, *spec):
    return jax.device_put(array, NamedSharding(MESH, P(*spec)))


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def elements_received(compiled):
    """The number of elements in the results of each kind of collective."""
    totals = collections.Counter()
    pattern = r"= (.*) (all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)\("
    for shapes, kind in re.findall(pattern, compiled.as_text()):
        for sizes in re.findall(r"\[([\d,]*)\]", shapes):
            totals[kind] += int(np.prod([int(size) for size in sizes.split(",") if size]))
    return totals


@pytest.fixture(params=["shardy", "gspmd"])
def annotations(request):
    jax.config.update("jax_use_shardy_partitioner", request.param == "shardy")
    yield
    jax.config.update("jax_use_shardy_partitioner", True)


@pytest.mark.usefixtures("annotations")
def test_collectives_of_shard_map():
    @jax.jit
    @jax.shard_map(mesh=MESH, in_specs=P(ALL), out_specs=P(ALL))
    def f(a):
        return (
            lax.psum(a, "x") + lax.axis_index("x"),
            lax.psum_scatter(a, "y", scatter_dimension=1, tiled=True),
            lax.all_gather(a, "y", axis=1, tiled=True),
            lax.all_to_all(a, ALL, 1, 0, tiled=True),
            lax.ppermute(a, ALL, [(0, 1), (1, 2)]),
        )

    a = np.arange(16.0, dtype=np.float32).reshape(4, 4)
    summed, scattered, gathered, exchanged, permuted = f(a)
    np.testing.assert_array_equal(summed, np.tile(a[:2] + a[2:], (2, 1)) + np.array([[0], [0], [1], [1]]))
    np.testing.assert_array_equal(scattered, (a[::2] + a[1::2]).reshape(4, 2))
    np.testing.assert_array_equal(gathered, a.reshape(2, 8).repeat(2, axis=0))
    np.testing.assert_array_equal(exchanged, a.T.reshape(16, 1))
    np.testing.assert_array_equal(permuted, [0 * a[0], a[0], a[1], 0 * a[0]])


@pytest.mark.usefixtures("annotations")
def test_nested_and_partly_manual():
    @jax.jit
    @jax.shard_map(mesh=MESH, in_specs=P("x"), out_specs=P(), axis_names={"x"})
    def f(a):
        rows = jax.shard_map(
            lambda b: lax.psum(b.sum(1), "y"), in_specs=P(None, "y"), out_specs=P(), axis_names={"y"}
        )
        return lax.psum(a / rows(a)[:, None], "x")

    a = np.exp(normal(4, 6))
    shares = a / a.sum(1, keepdims=True)
    np.testing.assert_allclose(f(put(a, "x", "y")), shares[:2] + shares[2:], rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "collectives"),
    [
        (lambda a: jnp.argmax(a[:-3], axis=0) + a[:-3].sum(0), {"all-gather", "all-reduce"}),
        (lambda a: jnp.abs(jnp.fft.rfft2(a)[:, :128]) / 100, {"all-to-all"}),
        (lambda a: jnp.sort(a, axis=0), {"all-to-all"}),
        (lambda a: lax.reduce_window(a, -np.inf, lax.max, (3, 3), (1, 1), "SAME"), {"collective-permute"}),
        (lambda a: a + jax.random.normal(jax.random.key(0), a.shape), set()),
        (lambda a: jnp.linalg.inv(a.reshape(64, 32, 32) + 20 * jnp.eye(32)), set()),
    ],
    ids=["uneven", "fft", "sort", "pool", "random", "lapack"],
)
def test_operations_are_divided(function, collectives):
    a = normal(256, 256)
    compiled = jax.jit(function).lower(put(a, ALL)).compile()
    np.testing.assert_allclose(compiled(put(a, ALL)), jax.jit(function)(a), atol=1e-4)
    received = elements_received(compiled)
    assert set(received) == collectives
    assert received["all-gather"] < a.size / 16


@pytest.mark.usefixtures("annotations")
def test_a_callback_runs_once_on_the_whole_array():
    seen = []

    def double(a):
        seen.append(a.shape)
        return 2 * a

    result = jax.jit(lambda a: a + jax.pure_callback(double, a, a))(put(np.arange(8.0), ALL))
    np.testing.assert_array_equal(result, 3 * np.arange(8.0))
    assert seen == [(8,)]


def test_tokens_and_narrow_floats_enter_a_manual_computation():
    seen = []

    @jax.jit
    @jax.shard_map(mesh=MESH, in_specs=P(ALL), out_specs=P(ALL))
    def f(a):
        io_callback(lambda part: seen.append(float(part[0])), None, a, ordered=True)
        return lax.ppermute(a, ALL, [(i, 3 - i) for i in range(4)])

    np.testing.assert_array_equal(f(jnp.arange(4).astype(jnp.float8_e4m3fn)).astype(int), [3, 2, 1, 0])
    jax.effects_barrier()
    assert sorted(seen) == [0, 1, 2, 3]


LAYERS, BATCH, WIDTH, HIDDEN = 8, 64, 256, 512
WEIGHTS = 2 * LAYERS * WIDTH * HIDDEN


def loss(layers, batch, sharding):
    for up, down in layers:
        batch = batch + jnp.tanh(batch @ up) @ down
        batch = batch if sharding is None else lax.with_sharding_constraint(batch, sharding)
    return (batch**2).mean()


def compile_step(layers, batch, sharding=None):
    def step(layers, batch):
        return jax.tree.map(jnp.subtract, layers, jax.grad(loss)(layers, batch, sharding))

    shardings = jax.tree.map(lambda array: array.sharding, layers)
    return jax.jit(step, out_shardings=shardings, donate_argnums=0).lower(layers, batch).compile()


@pytest.fixture(scope="module")
def one_device():
    layers = [(normal(WIDTH, HIDDEN) / 30, normal(HIDDEN, WIDTH) / 30)] * LAYERS
    copies, batch = jax.tree.map(jnp.array, layers), normal(BATCH, WIDTH)
    return layers, batch, compile_step(copies, batch)(copies, batch)


@pytest.mark.parametrize("style", ["data", "fully_sharded", "tensor"])
def test_training_holds_and_sends_its_share(style, one_device):
    layers, batch, expected = one_device
    up, down, rows = {
        "data": ((), (), (ALL,)),
        "fully_sharded": ((ALL,),) * 3,
        "tensor": ((None, ALL), (ALL,), ()),
    }[style]
    layers = [(put(a.copy(), *up), put(b.copy(), *down)) for a, b in layers]
    batch = put(batch, *rows)
    step = compile_step(layers, batch, batch.sharding)
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), step(layers, batch), expected)

    memory = step.memory_analysis()
    if style != "data":
        assert memory.argument_size_in_bytes + memory.temp_size_in_bytes < 0.7 * 4 * WEIGHTS

    # With a small batch it is cheaper to send activations than weights.
    large = jax.ShapeDtypeStruct((4096, WIDTH), batch.dtype, sharding=batch.sharding)
    received = elements_received(compile_step(layers, large, batch.sharding))
    if style == "data":
        assert received == {"all-reduce": WEIGHTS}
    elif style == "tensor":  # One sum a layer each way, but for the gradient of the batch.
        assert received == {"all-reduce": (2 * LAYERS - 1) * large.size}
    else:
        assert received.pop("reduce-scatter") == WEIGHTS / 4
        assert 1.5 * WEIGHTS < received.pop("all-gather") <= 2 * WEIGHTS
        assert not received
