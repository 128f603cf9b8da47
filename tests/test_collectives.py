"""Collectives among more devices than there are cores, in one process."""

import re
import subprocess
import sys

PRELUDE = """
from jax import lax
from jax.sharding import PartitionSpec as P

mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 4), ("a", "b"))


def each(body, *arrays):
    '''Device (a, b) gets array[a, b], and the results are stacked likewise.'''
    def local(*xs):
        return jax.tree.map(lambda y: y[None, None], body(*(x[0, 0] for x in xs)))

    spec = P("a", "b")
    mapped = jax.shard_map(local, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False)
    return jax.tree.map(np.asarray, jax.jit(mapped)(*arrays))


def check(actual, expected):
    np.testing.assert_array_equal(actual, np.broadcast_to(expected, actual.shape))
"""

TYPES = """
rng = np.random.default_rng(0)
names = "bool int4 int8 uint8 int16 uint16 int32 uint32 int64 uint64"
names += " float8_e4m3fn float16 bfloat16 float32 float64"
arrays = [rng.integers(0, 2 if n == "int4" else 4, (2, 4, 67)).astype(jnp.dtype(n)) for n in names.split()]
results = each(lambda *xs: [(lax.psum(x, "b"), lax.pmax(x, "b"), lax.pmin(x, "b")) for x in xs], *arrays)
for x, outcomes in zip(arrays, results):
    for outcome, reduce in zip(outcomes, (np.sum, np.max, np.min)):
        check(outcome.astype(float), reduce(x.astype(float), 1, keepdims=True))

z = (arrays[-1] + 1j * arrays[-2]).astype(np.complex64)
check(each(lambda z: lax.psum(z, "a"), z), z.sum(0, keepdims=True))

special = np.float32([[np.nan, -0.0, -np.inf], [1, 0.0, -2], [-np.nan, -0.0, -3], [np.inf, -0.0, -1]] * 2)
most, least = each(lambda x: (lax.pmax(x, "b"), lax.pmin(x, "b")), special.reshape(2, 4, 3))
check(most, [np.nan, 0, -1]), check(least, [np.nan, 0, -np.inf])
assert not np.signbit(most[..., 1]).any() and np.signbit(least[..., 1]).all()

# Sums go in the group's order, and are the same on every device.
x = rng.standard_normal((2, 4, 40000), np.float32)
check(each(lambda x: lax.psum(x, "b"), x), (x[:, 0] + x[:, 1] + x[:, 2] + x[:, 3])[:, None])
"""

CONTROL = """
x = np.arange(8 * 24, dtype=np.float32).reshape(2, 4, 3, 8)
gathered, scattered, exchanged = each(
    lambda x: (
        lax.all_gather(x, "b", axis=1, tiled=True),
        lax.psum_scatter(x, "b", scatter_dimension=1, tiled=True),
        lax.all_to_all(x, "b", 1, 0, tiled=True),
    ),
    x,
)
check(gathered, x.transpose(0, 2, 1, 3).reshape(2, 1, 3, 32))
check(scattered, x.sum(1).reshape(2, 3, 4, 2).transpose(0, 2, 1, 3))
check(exchanged, x.reshape(2, 4, 3, 4, 2).transpose(0, 3, 1, 2, 4).reshape(2, 4, 12, 2))

# The two rows of the mesh leave the loop at different times, and take different branches.
def diverge(x):
    a = lax.axis_index("a")
    ring = [(i, (i + 1) % 4) for i in range(4)]
    x = lax.fori_loop(0, 1 + 2 * a, lambda _, y: lax.ppermute(y, "b", ring), x)
    return lax.psum(lax.cond(a == 0, lambda: lax.psum(x, "b"), lambda: x), "a")

check(each(diverge, x), x[0].sum(0) + np.roll(x[1], 3, 0))

try:
    each(lambda x: lax.cond(lax.axis_index("b") == 0, lambda: lax.psum(x, "b"), lambda: x), x)
    raise AssertionError("a collective that half a group skips must fail")
except jax.errors.JaxRuntimeError as error:
    assert "took different branches" in str(error), error

# Device b sends its first b + 1 rows to the other row of the mesh, where they start at row 1.
def ragged(rows):
    sizes = jnp.where(jnp.arange(2) == lax.axis_index("a"), 0, lax.axis_index("b") + 1)
    zeros = jnp.zeros_like(sizes)
    initial = jnp.full((6, 3), -1, rows.dtype)
    return lax.ragged_all_to_all(rows, initial, zeros, sizes, zeros + 1, sizes, axis_name="a")

rows = x.transpose(0, 1, 3, 2)
expected = np.full((2, 4, 6, 3), -1.0)
for b in range(4):
    expected[:, b, 1 : b + 2] = rows[::-1, b, : b + 1]
check(each(ragged, rows), expected)
"""


def test_on_eight_cpu_devices(run_python):
    run_python(PRELUDE + TYPES + CONTROL, JAX_NUM_CPU_DEVICES=8, JAX_ENABLE_X64=1)


def test_on_eight_emulated_gpus(run_python):
    run_python(PRELUDE + CONTROL, JAX_NUM_CPU_DEVICES=8, JAX_PLATFORMS="kiln_emulator")


OVERLAPPED = """
HloModule m, replica_count=2
sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
ENTRY main {
  x = f32[512,512] parameter(0)
  total = f32[512,512] all-reduce(x), replica_groups={}, to_apply=sum
  independent = c64[512,257] fft(x), fft_type=RFFT, fft_length={512}
  dependent = f32[512,512] exponential(total)
  again = f32[512,512] all-reduce(dependent), replica_groups={}, to_apply=sum
  ROOT both = (f32[512,512], c64[512,257]) tuple(again, independent)
}
"""


def test_independent_work_lies_between_a_start_and_its_wait(tmp_path):
    (tmp_path / "p.hlo").write_text(OVERLAPPED)
    command = [sys.executable, "-m", "kiln", "compile", tmp_path / "p.hlo", "--emit", "thunks"]
    thunks = re.findall(r"^([a-z-]+)\S* .*->", subprocess.check_output(command, text=True), re.MULTILINE)
    assert thunks == ["all-reduce-start", "fft", "all-reduce-wait", "kernel", "all-reduce"]
