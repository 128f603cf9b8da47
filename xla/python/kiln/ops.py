"""Operations that only Kiln has: ragged paged attention, and kernels of your own.

docs/attention.md and docs/custom-kernels.md describe them.
"""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from kiln import _kernels

__all__ = [
    "GpuKernel",
    "check_ragged_paged_attention",
    "load_kernels",
    "ragged_paged_attention",
    "ragged_paged_attention_with_update",
]

_ATTENTION = "kiln_ragged_paged_attention"
_OPTION_TYPES: dict[str, Any] = {
    "sm_scale": np.float64,
    "sliding_window": np.int64,
    "soft_cap": np.float64,
    "mask_value": np.float64,
    "k_scale": np.float64,
    "v_scale": np.float64,
    "causal": np.int64,
    "num_kv_pages_per_block": np.int64,
    "num_queries_per_block": np.int64,
    "vmem_limit_bytes": np.int64,
}


def _attributes(options: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := options.keys() - _OPTION_TYPES.keys():
        raise TypeError(f"ragged paged attention has no option {min(unknown)!r}")
    attributes = {name: _OPTION_TYPES[name](value) for name, value in options.items() if value is not None}
    for name, value in attributes.items():
        if _OPTION_TYPES[name] is np.int64 and value != options[name]:
            raise TypeError(f"{name} must be an integer, not {options[name]!r}")
    return attributes


def _shape_of(array: Any) -> jax.ShapeDtypeStruct:
    aval = jax.typeof(array)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype)


@functools.partial(jax.jit, static_argnames=list(_OPTION_TYPES))
def ragged_paged_attention(
    q: ArrayLike,
    kv_pages: ArrayLike,
    kv_lens: ArrayLike,
    page_indices: ArrayLike,
    cu_q_lens: ArrayLike,
    num_seqs: ArrayLike,
    *,
    sm_scale: float = 1.0,
    sliding_window: int | None = None,
    soft_cap: float | None = None,
    mask_value: float | None = None,
    k_scale: float | None = None,
    v_scale: float | None = None,
    causal: bool = True,
    num_kv_pages_per_block: int | None = None,
    num_queries_per_block: int | None = None,
    vmem_limit_bytes: int | None = None,
) -> jax.Array:
    """Attends a batch of unequal sequences, prefill and decode mixed, over a paged KV cache.

    Args:
      q: [tokens, query heads, head size]. The queries of all sequences, one after another, then padding.
      kv_pages: [pages, page size, 2 * KV heads, head size], with K at even heads and V at odd ones.
      kv_lens: int32[sequences]. Keys of each, which end with those of its queries.
      page_indices: int32[sequences, pages per sequence].
      cu_q_lens: int32[sequences + 1]. Where each one's queries start, and where the last's end.
      num_seqs: int32[1]. How many of the sequences are live.
      sm_scale: Multiplies the logits.
      sliding_window: A query sees only this many keys, up to its own.
      soft_cap: Logits x become soft_cap * tanh(x / soft_cap).
      mask_value: Added to masked logits. By default they have no weight.
      k_scale: Multiplies the cache's K.
      v_scale: Multiplies the cache's V.
      causal: Whether keys after a query's own are masked.
      num_kv_pages_per_block: A hint for speed. By default it is the tuning table's, or Kiln's own.
      num_queries_per_block: Likewise.
      vmem_limit_bytes: Has no effect. JAX's TPU kernel takes it.

    Returns:
      An array shaped as q. The rows of a sequence with bad lengths or page numbers are NaN, and
      `check_ragged_paged_attention` says why.
    """
    options = {name: value for name, value in locals().items() if name in _OPTION_TYPES}
    call = jax.ffi.ffi_call(_ATTENTION, _shape_of(q), vmap_method="sequential")
    return call(q, kv_pages, kv_lens, page_indices, cu_q_lens, num_seqs, **_attributes(options))


@functools.partial(jax.jit, static_argnames=list(_OPTION_TYPES), donate_argnames="kv_pages")
def ragged_paged_attention_with_update(
    q: ArrayLike,
    k: ArrayLike,
    v: ArrayLike,
    kv_pages: ArrayLike,
    kv_lens: ArrayLike,
    page_indices: ArrayLike,
    cu_q_lens: ArrayLike,
    num_seqs: ArrayLike,
    **options: Any,
) -> tuple[jax.Array, jax.Array]:
    """Writes the queries' own keys and values into the cache, and then does as `ragged_paged_attention`.

    `k` and `v` are [tokens, KV heads, head size], in the cache's type. Returns the output and the new cache.
    `kv_pages` is donated. Under an outer `jit`, donate it there too, and it is never copied.
    """
    shapes = [_shape_of(q), _shape_of(kv_pages)]
    call = jax.ffi.ffi_call(_ATTENTION, shapes, vmap_method="sequential", input_output_aliases={1: 1})
    out, cache = call(q, kv_pages, kv_lens, page_indices, cu_q_lens, num_seqs, k, v, **_attributes(options))
    return out, cache


def check_ragged_paged_attention(
    q: ArrayLike,
    kv_pages: ArrayLike,
    kv_lens: ArrayLike,
    page_indices: ArrayLike,
    cu_q_lens: ArrayLike,
    num_seqs: ArrayLike,
    **options: Any,
) -> None:
    """Raises a ValueError that names the first thing wrong with a call of `ragged_paged_attention`.

    It reads the index arrays on the host, so it belongs outside `jit`. Of `q` and `kv_pages` it needs only
    the shapes and types.
    """
    indices = [np.array(jnp.asarray(x), order="C") for x in (kv_lens, page_indices, cu_q_lens, num_seqs)]
    try:
        _kernels.check_attention([_shape_of(q), _shape_of(kv_pages), *indices], _attributes(options))
    except RuntimeError as error:
        raise ValueError(str(error)) from None


def load_kernels(path: str | os.PathLike[str]) -> None:
    """Registers the kernels of a shared library that defines `KilnKernelAt`, for `jax.ffi.ffi_call`."""
    _kernels.load_kernels(os.fsencode(path))


def _bits(scalar: Any) -> int:
    if not isinstance(scalar, np.generic) or scalar.nbytes > 8:
        raise TypeError(f"a kernel's scalar must have a NumPy type, as np.int32(1) has, not be {scalar!r}")
    return int.from_bytes(scalar.tobytes(), "little")


@dataclasses.dataclass(frozen=True, repr=False)
class GpuKernel:
    """A GPU function, with its code for one or more platforms. The code becomes part of the program."""

    name: str
    cuda: str | bytes | None = None  # PTX, a cubin or a fatbin.
    rocm: bytes | None = None  # An hsaco.

    def __call__(
        self,
        *operands: ArrayLike,
        results: Any,
        blocks: int | Sequence[int],
        threads: int | Sequence[int],
        cluster: int | Sequence[int] = 1,
        shared_bytes: int = 0,
        scratch_bytes: int = 0,
        scalars: Sequence[np.generic] = (),
        aliases: Mapping[int, int] | None = None,
    ) -> Any:
        """Launches it with the addresses of the operands, the results and any scratch, and then the scalars.

        `results` is an array or a `jax.ShapeDtypeStruct`, or a sequence of those. `aliases` maps an operand's
        position to that of the result which updates it in place.
        """
        extents = {"blocks": blocks, "threads": threads, "cluster": cluster}
        attributes: dict[str, Any] = {
            name: np.array(value, ndmin=1).astype(np.int64, casting="safe") for name, value in extents.items()
        }
        attributes |= {name: code for name in ("cuda", "rocm") if (code := getattr(self, name)) is not None}
        if scalars:
            attributes["scalars"] = np.array([_bits(scalar) for scalar in scalars], np.uint64)
        call = jax.ffi.ffi_call(
            "kiln_launch", results, vmap_method="sequential", input_output_aliases=dict(aliases or {})
        )
        return call(
            *operands, kernel=self.name, shared_bytes=shared_bytes, scratch_bytes=scratch_bytes, **attributes
        )
