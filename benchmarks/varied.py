"""Short programs with odd shapes, other layouts and other types, as workloads for compare.py."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Workload = tuple[Callable[..., Any], tuple[Any, ...]]

_rng = np.random.default_rng(0)


def _settings(**settings: Any) -> Callable[[Callable[[], Workload]], Callable[[], Workload]]:
    """Sets the attributes that compare.py reads."""

    def apply(workload: Callable[[], Workload]) -> Callable[[], Workload]:
        vars(workload).update(settings)
        return workload

    return apply


def _normal(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    return _rng.standard_normal(shape).astype(dtype)


def _complex(*shape: int) -> np.ndarray:
    return (_normal(*shape) + 1j * _normal(*shape)).astype(np.complex64)


def _integers(*shape: int, dtype: Any) -> np.ndarray:
    return _rng.integers(-100, 100, shape, dtype)


@_settings(tol=2e-2)
def nchw_conv_grad() -> Workload:
    def loss(w: Any, x: Any) -> Any:
        for k in w:
            x = jax.nn.relu(lax.conv(x, k, (1, 1), "SAME"))
        return (x**2).mean()

    return jax.grad(loss), (
        [_normal(24, 5, 3, 3) * 0.1, _normal(40, 24, 3, 3) * 0.1, _normal(40, 40, 5, 5) * 0.05],
        _normal(9, 5, 27, 27),
    )


def nchw_small_stride2() -> Workload:
    return lambda x, w, v: lax.conv(jax.nn.relu(lax.conv(x, w, (2, 2), "SAME")), v, (1, 1), "SAME"), (
        _normal(8, 128, 14, 14),
        _normal(256, 128, 3, 3),
        _normal(256, 256, 3, 3),
    )


def conv3d_transposed() -> Workload:
    return lambda x, w: lax.conv_transpose(
        x, w, (2, 2, 2), "SAME", dimension_numbers=("NDHWC", "DHWIO", "NDHWC")
    ), (_normal(2, 11, 13, 9, 24), _normal(3, 3, 3, 24, 20))


def maxpool_grad() -> Workload:
    return jax.grad(
        lambda x: (lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME") ** 2).sum()
    ), (_normal(8, 57, 57, 33),)


def avgpool_nchw() -> Workload:
    return lambda x: lax.reduce_window(x, 0.0, lax.add, (1, 1, 5, 5), (1, 1, 1, 1), "SAME"), (
        _normal(6, 17, 101, 99),
    )


def blur_1ch() -> Workload:
    return lambda x, k: jax.scipy.signal.convolve2d(x, k, "same"), (_normal(777, 1033), _normal(7, 7))


def convolve1d() -> Workload:
    return lambda x, k: jnp.convolve(x, k), (_normal(200001), _normal(129))


def odd_gemm_nt() -> Workload:
    return lambda a, b: jnp.tanh(a @ b.T), (_normal(333, 517) * 0.05, _normal(771, 517))


def gemm_tn() -> Workload:
    return lambda a, b: a.T @ b, (_normal(4099, 130), _normal(4099, 70))


def complex_gemm() -> Workload:
    return jnp.matmul, (_complex(300, 400), _complex(400, 500))


def int8_gemm() -> Workload:
    return lambda a, b: lax.dot(a, b, preferred_element_type=jnp.int32), (
        _integers(500, 1000, dtype=np.int8),
        _integers(1000, 700, dtype=np.int8),
    )


def int32_gemm() -> Workload:
    return jnp.matmul, (_integers(300, 300, dtype=np.int32), _integers(300, 300, dtype=np.int32))


@_settings(tol=1e-2)
def f16_gemm() -> Workload:
    return jnp.matmul, (_normal(500, 600, dtype=np.float16), _normal(600, 700, dtype=np.float16))


@_settings(tol=2e-2)
def bf16_matvec() -> Workload:
    return lambda w, v, x: (x @ w, v @ x), (
        _normal(2048, 3000, dtype=jnp.bfloat16),
        _normal(3000, 2048, dtype=jnp.bfloat16),
        _normal(2048, dtype=jnp.bfloat16),
    )


def batched_4x4() -> Workload:
    return lambda a, b: a @ b @ a, (_normal(50000, 4, 4), _normal(50000, 4, 4))


def batched_3x3_vec() -> Workload:
    return lambda a, b: jnp.cross(jnp.einsum("nij,nj->ni", a, b), b), (
        _normal(200000, 3, 3),
        _normal(200000, 3),
    )


def batched_12() -> Workload:
    return jnp.matmul, (_normal(5000, 12, 12), _normal(5000, 12, 12))


def batched_inv_solve() -> Workload:
    return lambda a, b: jnp.linalg.solve(a + 5 * jnp.eye(4), b), (
        _normal(10000, 4, 4) * 0.5,
        _normal(10000, 4, 1),
    )


def skinny_n3() -> Workload:
    return lambda a, b: a @ b, (_normal(100000, 50), _normal(50, 3))


def rows4_nt() -> Workload:
    return lambda a, b: a @ b.T, (_normal(4, 1500), _normal(3000, 1500))


def outer_sum() -> Workload:
    return lambda a, b: jnp.exp(-((a[:, None] - b[None]) ** 2).sum(-1)).sum(1), (
        _normal(2000, 3),
        _normal(1500, 3),
    )


def nbody() -> Workload:
    def program(x: Any, m: Any) -> Any:
        d = x[:, None] - x[None]
        r = lax.rsqrt((d * d).sum(-1) + 0.01)
        return (d * (m * r**3)[..., None]).sum(1)

    return program, (_normal(1500, 3), _normal(1500))


def sum_all() -> Workload:
    return lambda x: (x.sum(), x.max(), jnp.argmin(x)), (_normal(5000011),)


def sum_axes() -> Workload:
    return lambda x: (x.sum(0), x.sum(1), x.sum(2), x.var((0, 2))), (_normal(301, 203, 37),)


def sum_minor5() -> Workload:
    return lambda x: (x.sum(1), x.argmax(1), jax.nn.softmax(x)), (_normal(300000, 5),)


def transposes() -> Workload:
    return lambda x, y: (x.transpose(2, 0, 1) + 1, y.T), (
        _normal(200, 300, 3),
        _rng.integers(0, 255, (1999, 2001), np.uint8),
    )


def image_u8() -> Workload:
    def program(x: Any) -> Any:
        g = x.astype(jnp.float32) @ jnp.array([0.3, 0.59, 0.11])
        return jnp.clip(jnp.hypot(g[2:, 1:-1] - g[:-2, 1:-1], g[1:-1, 2:] - g[1:-1, :-2]), 0, 255), x[:, ::-1]

    return program, (_rng.integers(0, 255, (1080, 1920, 3), np.uint8),)


def resize() -> Workload:
    return lambda x: jax.image.resize(x, (4, 300, 400, 3), "bilinear"), (_normal(4, 224, 224, 3),)


def life() -> Workload:
    def program(b: Any) -> Any:
        def step(_: Any, b: Any) -> Any:
            n = sum(jnp.roll(b, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - b
            return ((n == 3) | ((b == 1) & (n == 2))).astype(b.dtype)

        return lax.fori_loop(0, 20, step, b)

    return program, (_rng.integers(0, 2, (500, 700), np.int8),)


@_settings(x64=True)
def heat3d_f64() -> Workload:
    def program(u: Any) -> Any:
        def step(_: Any, u: Any) -> Any:
            c = u[1:-1, 1:-1, 1:-1]
            return u.at[1:-1, 1:-1, 1:-1].set(
                c
                + 0.1
                * (
                    u[2:, 1:-1, 1:-1]
                    + u[:-2, 1:-1, 1:-1]
                    + u[1:-1, 2:, 1:-1]
                    + u[1:-1, :-2, 1:-1]
                    + u[1:-1, 1:-1, 2:]
                    + u[1:-1, 1:-1, :-2]
                    - 6 * c
                )
            )

        return lax.fori_loop(0, 20, step, u)

    return program, (_normal(70, 70, 70, dtype=np.float64),)


@_settings(tol=2e-2)
def mandelbrot() -> Workload:
    def program(c: Any) -> Any:
        return lax.fori_loop(
            0,
            50,
            lambda i, s: (jnp.where(abs(s[0]) < 2, s[0] ** 2 + c, s[0]), s[1] + (abs(s[0]) < 2)),
            (c, jnp.zeros(c.shape)),
        )[1]

    return program, (_complex(400, 400) / 2,)


def quantum() -> Workload:
    def program(s: Any, g: Any) -> Any:
        for q in range(0, 18, 3):
            s = jnp.moveaxis(jnp.tensordot(g, s, ((2, 3), (q, q + 1))), (0, 1), (q, q + 1))
        return s

    return program, (_complex(*[2] * 18), _complex(2, 2, 2, 2))


def interp() -> Workload:
    return jnp.interp, (_normal(500000), np.sort(_normal(1000)), _normal(1000))


def unique_nonzero() -> Workload:
    return lambda x: (jnp.nonzero(x > 1, size=100000)[0], jnp.median(x)), (_normal(500000),)


def cumsum_1d() -> Workload:
    return lambda x: jnp.cumsum(x), (_rng.integers(0, 9, 4000000, np.int32),)


def embedding_grad() -> Workload:
    return jax.grad(lambda e, i: (e[i].mean(1) ** 2).sum()), (
        _normal(30000, 96),
        _rng.integers(0, 30000, (512, 40), np.int32),
    )


def gru_small() -> Workload:
    def program(w: Any, u: Any, xs: Any) -> Any:
        def step(h: Any, x: Any) -> Any:
            z, r, n = jnp.split(x @ w + h @ u, 3)
            h = jax.nn.sigmoid(z) * h + jax.nn.sigmoid(-z) * jnp.tanh(n * jax.nn.sigmoid(r))
            return h, h

        return lax.scan(step, jnp.zeros(48), xs)[1].sum()

    return jax.grad(program, (0, 1)), (_normal(20, 144) * 0.1, _normal(48, 144) * 0.1, _normal(1000, 20))


def viterbi() -> Workload:
    def program(t: Any, e: Any) -> Any:
        def step(a: Any, x: Any) -> Any:
            m = a[:, None] + t
            return m.max(0) + x, m.argmax(0)

        return lax.scan(step, e[0], e)

    return program, (_normal(45, 45), _normal(2000, 45))


def cg() -> Workload:
    return lambda a, b: jax.scipy.sparse.linalg.cg(lambda v: a @ (a.T @ v) + 30 * v, b, maxiter=30, tol=0)[
        0
    ], (_normal(400, 400), _normal(400))


def cond_loop() -> Workload:
    def program(x: Any, i: Any) -> Any:
        return lax.scan(
            lambda x, i: (lax.cond(i % 3 == 0, lambda x: x.at[i].add(1), lambda x: x, x), None), x, i
        )[0]

    return program, (_normal(100000), _rng.integers(0, 100000, 3000, np.int32))


def gamma_special() -> Workload:
    return lambda x: jax.scipy.special.gammaln(x) + jax.scipy.special.digamma(x) + jax.scipy.special.i0e(x), (
        abs(_normal(300000)) + 0.1,
    )


@_settings(x64=True)
def f64_math() -> Workload:
    return lambda x: jnp.sin(x) * jnp.exp(x) + jnp.log1p(x * x) ** 1.3 + jnp.arctan2(x, x + 1), (
        _normal(500001, dtype=np.float64),
    )


def permutation() -> Workload:
    return lambda k: (
        jax.random.permutation(k, 200000),
        jax.random.randint(k, (300000,), 0, 77),
        jax.random.categorical(k, jnp.zeros((1000, 500))),
    ), (jax.random.key(0),)


def concat_stack() -> Workload:
    return lambda a, b: (
        jnp.stack([a, b, a * b], -1),
        jnp.concatenate([a, b], 0),
        jnp.repeat(a, 3, 1),
        jnp.tril(a),
    ), (_normal(700, 900), _normal(700, 900))


def jacobian() -> Workload:
    def program(x: Any, w: Any) -> Any:
        return jax.hessian(lambda x: jnp.tanh(jnp.tanh(x @ w) @ w).sum())(x)

    return program, (_normal(150), _normal(150, 150) * 0.1)


@_settings(tol=5e-2)
def attention_grad_bf16() -> Workload:
    return jax.grad(
        lambda q, k, v: jax.nn.dot_product_attention(q, k, v, is_causal=True).astype(jnp.float32).sum(),
        (0, 1, 2),
    ), tuple(_normal(2, 300, 6, 40, dtype=jnp.bfloat16) for _ in range(3))


def tiny_add() -> Workload:
    return lambda a, b: a + b, (_normal(10), _normal(10))
