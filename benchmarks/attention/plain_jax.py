"""Causal paged attention in plain JAX, tuned for stock XLA.

The cache comes as the uint16 bits of its bf16 values. Given bf16, XLA:CPU widens all of it in each call.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax


def _attend(q: Any, kv_pages: Any, pages: Any, position: Any, keys: Any, block_pages: int) -> jax.Array:
    """An online softmax for queries from `position` on, over the first `keys` keys. Products are in f32."""
    queries, heads, size = q.shape
    kv_heads, block = kv_pages.shape[2] // 2, block_pages * kv_pages.shape[1]
    group = heads // kv_heads
    rows = (q * size**-0.5).reshape(queries, kv_heads, -1).swapaxes(0, 1).reshape(kv_heads, -1, size)
    positions = position + jnp.arange(queries * group)[:, None] // group

    def step(index: Any, state: Any) -> Any:
        largest, total, sums = state
        gathered = kv_pages.at[lax.dynamic_slice_in_dim(pages, index * block_pages, block_pages)].get(
            mode="promise_in_bounds"
        )
        bits = gathered.reshape(block, kv_heads, 2, size).transpose(2, 1, 0, 3).astype(jnp.uint32) << 16
        k, v = lax.bitcast_convert_type(bits, jnp.float32)
        logits = jnp.where(index * block + jnp.arange(block) <= positions, rows @ k.mT, -1e30)
        raised = jnp.maximum(largest, logits.max(-1, keepdims=True))
        weights, factor = jnp.exp(logits - raised), jnp.exp(largest - raised)
        return raised, factor * total + weights.sum(-1, keepdims=True), factor * sums + weights @ v

    column = jnp.zeros_like(rows[..., :1])
    _, total, sums = lax.fori_loop(0, -(-keys // block), step, (column - 1e30, column, jnp.zeros_like(rows)))
    return (sums / total).reshape(kv_heads, queries, -1).swapaxes(0, 1).reshape(q.shape)


def attention(
    blocks: Sequence[int], q: Any, kv_pages: Any, kv_lens: Any, table: Any, starts: Any, count: Any
) -> Any:
    """Loops over the sequences, so it does no work for padding. Unused rows of the cache must be finite."""
    decode_pages, prefill_pages, chunk = blocks
    padded = jnp.pad(q.astype(jnp.float32), [(0, chunk), (0, 0), (0, 0)])
    table = jnp.pad(table, [(0, 0), (0, max(decode_pages, prefill_pages))])

    def sequence(s: Any, out: Any) -> Any:
        queries = starts[s + 1] - starts[s]

        def piece(size: int, pages: int, index: Any, out: Any) -> Any:
            # Rows past the sequence's end are overwritten by the next sequence.
            row, position = starts[s] + index * size, kv_lens[s] - queries + index * size
            keys = jnp.minimum(position + size, kv_lens[s])
            result = _attend(
                lax.dynamic_slice_in_dim(padded, row, size), kv_pages, table[s], position, keys, pages
            )
            return lax.dynamic_update_slice_in_dim(out, result, row, 0)

        # Two loops, of which one is empty, since a conditional would copy the output.
        out = lax.fori_loop(0, (queries == 1).astype(int), lambda *state: piece(1, decode_pages, *state), out)
        chunks = jnp.where(queries == 1, 0, -(-queries // chunk))
        return lax.fori_loop(0, chunks, lambda *state: piece(chunk, prefill_pages, *state), out)

    return lax.fori_loop(0, count[0], sequence, jnp.zeros_like(padded))[: len(q)].astype(q.dtype)
