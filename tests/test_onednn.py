"""Products and convolutions by oneDNN agree with the generated code."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_array_equal

FEATURES = Path("/proc/cpuinfo").read_text().split()
TYPES = [
    (np.float32, np.float32, "avx2"),
    (jnp.bfloat16, jnp.bfloat16, "avx512_bf16"),
    (jnp.bfloat16, np.float32, "avx512_bf16"),
    (np.int8, np.int32, "avx512_vnni"),
    (np.int8, np.int8, "avx512_vnni"),
]


def operands_of(dtype, *shapes):
    """Whole numbers, whose sums are exact in any order."""
    random, limit = np.random.default_rng(0), 128 if dtype == np.int8 else 8
    return [random.integers(-limit, limit, shape).astype(dtype) for shape in shapes]


def compile_with(use_onednn, function, *operands, **options):
    return jax.jit(function).lower(*operands).compile({"xla_cpu_use_onednn": use_onednn, **options})


def uses_onednn(function, *operands):
    """Also checks the results."""
    library, generated = (compile_with(use, function, *operands) for use in (True, False))
    assert "$onednn" not in generated.as_text()
    jax.tree.map(assert_array_equal, library(*operands), generated(*operands))
    return "__kiln$onednn" in library.as_text()


@pytest.mark.parametrize(("dtype", "result", "feature"), TYPES)
@pytest.mark.parametrize(
    ("formula", "lhs", "rhs"),
    [
        ("mk,kn->mn", (67, 130), (130, 45)),
        ("km,nk->mn", (130, 67), (45, 130)),
        ("mk,k->m", (67, 130), (130,)),
        ("bqhd,bkhd->bhqk", (2, 33, 3, 16), (2, 35, 3, 16)),
        ("abcd,dbe->ace", (5, 6, 7, 8), (8, 6, 9)),
    ],
)
def test_products(dtype, result, feature, formula, lhs, rhs):
    def product(a, b):
        return jnp.einsum(formula, a, b, preferred_element_type=result)

    assert uses_onednn(product, *operands_of(dtype, lhs, rhs)) or feature not in FEATURES


@pytest.mark.parametrize(("dtype", "result", "feature"), TYPES[:4])
@pytest.mark.parametrize(
    ("layouts", "lhs", "rhs", "settings"),
    [
        (("NHWC", "HWIO", "NHWC"), (2, 13, 14, 20), (3, 3, 20, 24), {}),
        (("NCHW", "OIHW", "NCHW"), (2, 3, 20, 21), (17, 3, 5, 4), {"window_strides": (2, 3)}),
        (("NWC", "WIO", "CNW"), (3, 50, 8), (3, 8, 16), {"rhs_dilation": (4,)}),
        (("NDHWC", "DHWIO", "NDHWC"), (1, 6, 7, 8, 4), (3, 2, 3, 4, 8), {"padding": "VALID"}),
        (("NHWC", "HWIO", "NHWC"), (2, 9, 9, 32), (3, 3, 16, 64), {"feature_group_count": 2}),
        (("NHWC", "HWIO", "NHWC"), (2, 9, 9, 32), (3, 3, 1, 32), {"feature_group_count": 32}),
    ],
)
def test_convolutions(dtype, result, feature, layouts, lhs, rhs, settings):
    settings = {"window_strides": (1,) * (len(lhs) - 2), "padding": "SAME", **settings}

    def convolve(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, dimension_numbers=layouts, preferred_element_type=result, **settings
        )

    assert uses_onednn(convolve, *operands_of(dtype, lhs, rhs)) or feature not in FEATURES


def test_gradients_in_a_loop():
    def step(_, pair):
        gradients = jax.grad(lambda pair: (lax.conv(*pair, (2, 2), "SAME") ** 2).sum())(pair)
        return jax.tree.map(jnp.sign, gradients)

    operands = [np.sign(x) for x in operands_of(np.float32, (2, 8, 12, 12), (16, 8, 3, 3))]
    assert uses_onednn(lambda *pair: lax.fori_loop(0, 9, step, pair), *operands)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("depth", [1024, 2500])
def test_long_integer_sums_are_exact(depth, sign):
    def convolve(a, b):
        return lax.conv_general_dilated(
            a, b, (1,), "VALID", dimension_numbers=("NWC", "WIO", "NWC"), preferred_element_type=np.int32
        )

    def product(a, b):
        return jnp.tensordot(a[:, :4], b, preferred_element_type=np.int32)

    random = np.random.default_rng(0)
    x = (sign * random.integers(100, 128, (40, 9, depth // 4))).astype(np.int8)
    kernel = random.integers(100, 128, (4, depth // 4, 48)).astype(np.int8)
    has_vnni = "avx512_vnni" in FEATURES
    assert uses_onednn(product, x, kernel) == has_vnni
    assert uses_onednn(convolve, x, kernel) == (has_vnni and depth == 1024)


@pytest.mark.parametrize("dtype", [np.float16, np.int32, np.complex64])
def test_other_types_keep_the_generated_code(dtype):
    x, y = operands_of(dtype, (40, 40), (40, 40))
    assert uses_onednn(lax.dot, x, y) == (dtype == np.complex64)  # That is made of f32 products.


def test_runs_may_overlap():
    (x,) = operands_of(np.float32, (200, 200))
    compiled = compile_with(True, jnp.dot, x, x)
    inputs = [jax.device_put(x + i) for i in range(32)]
    with ThreadPoolExecutor(4) as pool:
        for i, result in enumerate(pool.map(lambda y: np.asarray(compiled(y, y)), inputs)):
            assert_array_equal(result, (x + i) @ (x + i))


def test_one_thread(tmp_path):
    (x,) = operands_of(np.float32, (200, 200))
    compiled = compile_with(True, jnp.dot, x, x, xla_cpu_multi_thread_eigen=False, xla_dump_to=str(tmp_path))
    assert "onednn x1 " in next(tmp_path.glob("*.thunks.txt")).read_text()
    assert_array_equal(compiled(x, x), x @ x)


def test_an_executable_gives_the_same_bits_with_any_number_of_threads(run_python, tmp_path):
    program = f"""
        import hashlib, pathlib, pickle
        from jax.experimental.serialize_executable import deserialize_and_load, serialize
        x = np.random.default_rng(0).normal(size=(64, 20000)).astype(np.float32)
        file = pathlib.Path({str(tmp_path / "saved")!r})
        if not file.exists():
            products = lambda x: [y @ y.T for y in (x, x.astype(jnp.bfloat16))]
            compiled = jax.jit(products).lower(x).compile()
            assert "$onednn" in compiled.as_text()
            file.write_bytes(pickle.dumps(serialize(compiled)))
        results = deserialize_and_load(*pickle.loads(file.read_bytes()))(x)
        print(hashlib.sha256(b"".join(np.asarray(y).tobytes() for y in results)).hexdigest())
    """
    digests = {
        run_python(program, KILN_NUM_THREADS=count, XLA_FLAGS="--xla_cpu_use_onednn").stdout
        for count in (7, 1, 2)
    }
    assert len(digests) == 1


def test_loading_kiln_does_not_load_the_library():
    # Without JAX, since some builds of jaxlib load oneDNN themselves.
    program = "import kiln._library; print('dnnl' in open('/proc/self/maps').read())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
