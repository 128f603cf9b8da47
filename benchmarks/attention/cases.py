"""The batches that the attention benchmarks time. Every library makes the same ones, with NumPy."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import timing

SHORTEST = 128
CHUNK = 256  # Queries of a sequence that prefills.
PREFILLING = 8  # In a mixed batch, one sequence in this many.
PERIOD = 1_000_003  # Large arrays repeat after this many elements.


class Model(NamedTuple):
    query_heads: int
    kv_heads: int
    head_size: int
    soft_cap: float | None = None
    sliding_window: int | None = None


MODELS = {
    "llama-2-7b": Model(32, 32, 128),
    "llama-3.1-8b": Model(32, 8, 128),
    "llama-3.1-70b": Model(64, 8, 128),
    "gemma-2-9b": Model(16, 8, 256, soft_cap=50.0, sliding_window=4096),
    "gemma-2-27b": Model(32, 16, 128, soft_cap=50.0, sliding_window=4096),
}
BATCHES = ["decode", "prefill", "mixed"]
CACHE_TYPES = {"bf16": ("bfloat16", 2), "fp8": ("float8_e4m3fn", 1)}


def random_bf16(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """The bits of normally distributed values."""
    period = np.random.default_rng(seed).standard_normal(PERIOD, np.float32)
    return np.resize((period.view(np.uint32) >> 16).astype(np.uint16), shape)


class Case(NamedTuple):
    model: str = "llama-3.1-8b"
    batch: str = "mixed"
    cache: str = "bf16"
    page_size: int = 16
    blocks: tuple[int, int] | None = None  # Pages and queries.
    longest: int = 8192
    skewed: bool = False
    cache_mib: int = 512  # At least this much is live.

    def describe(self) -> str:
        blocks = "default" if self.blocks is None else "{}x{}".format(*self.blocks)
        return f"{self.model} {self.batch} {self.cache} page={self.page_size} blocks={blocks}"

    def token_bytes(self) -> int:
        return 2 * MODELS[self.model].kv_heads * MODELS[self.model].head_size * CACHE_TYPES[self.cache][1]

    def lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """The queries and keys of each sequence."""
        spread: Any = np.geomspace if self.skewed else np.linspace
        keys = np.zeros(1, np.int32)
        while keys.sum(dtype=np.int64) * self.token_bytes() < self.cache_mib << 20:
            keys = spread(min(SHORTEST, self.longest), self.longest, len(keys) + 1).round().astype(np.int32)
        is_chosen = np.arange(len(keys)) % PREFILLING == min(PREFILLING, len(keys)) // 2
        prefills = {"decode": False, "prefill": True, "mixed": is_chosen}[self.batch]
        order = np.random.default_rng(0).permutation(len(keys))
        return np.where(prefills, np.minimum(keys, CHUNK), 1).astype(np.int32)[order], keys[order]

    def counts(self) -> tuple[int, int]:
        """The bytes of cache that must be read, and the operations on unmasked keys."""
        model, read, pairs = MODELS[self.model], 0, 0
        for queries, keys in zip(*(lengths.tolist() for lengths in self.lengths())):
            window = model.sliding_window or keys
            read += min(keys, window + queries - 1)
            pairs += int(np.minimum(np.arange(keys - queries, keys) + 1, window).sum())
        return read * self.token_bytes(), 4 * pairs * model.query_heads * model.head_size

    def operands(self) -> list[np.ndarray]:
        """Those of ragged_paged_attention, with shuffled pages, and q and kv_pages as the bits of bf16."""
        model, (queries, keys) = MODELS[self.model], self.lengths()
        pages = -(-keys // self.page_size)
        table = np.zeros((len(keys), pages.max()), np.int32)
        table[np.arange(pages.max()) < pages[:, None]] = np.random.default_rng(0).permutation(pages.sum())
        return [
            random_bf16((queries.sum(), model.query_heads, model.head_size), seed=1),
            random_bf16((pages.sum(), self.page_size, 2 * model.kv_heads, model.head_size), seed=2),
            keys,
            table,
            np.cumsum([0, *queries], dtype=np.int32),
            np.array([len(keys)], np.int32),
        ]


def with_kiln(case: Case) -> timing.Work:
    import jax.numpy as jnp
    import kiln

    model = MODELS[case.model]
    options = {
        "sm_scale": model.head_size**-0.5,
        "soft_cap": model.soft_cap,
        "sliding_window": model.sliding_window,
    }
    if case.blocks:
        most_pages = -(-case.longest // case.page_size)
        options |= {
            "num_kv_pages_per_block": min(case.blocks[0], most_pages),
            "num_queries_per_block": case.blocks[1],
        }
    q, pages, *indices = case.operands()
    # In Kiln's own memory, as a server's cache is. NumPy's would be borrowed, and is not aligned.
    cache = jnp.copy(jnp.asarray(pages.view(jnp.bfloat16)).astype(CACHE_TYPES[case.cache][0]))
    attend = partial(kiln.ops.ragged_paged_attention, **options)
    work = timing.jax_work(attend, q.view(jnp.bfloat16), cache, *indices)
    return timing.Work(work.call, partial(np.asarray, dtype=np.float32))
