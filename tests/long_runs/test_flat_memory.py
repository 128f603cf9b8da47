"""Many calls and compiles leave memory and mappings flat. FULL_SIZE=1 runs the sizes that the docs report."""

import ctypes
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

CALLS, COMPILES = (1_000_000, 10_000) if os.environ.get("FULL_SIZE") else (30_000, 60)
OBJECT_CACHE_BYTES = 24 << 20


class HeapInfo(ctypes.Structure):  # struct mallinfo2
    _fields_ = [
        (name, ctypes.c_size_t) for name in ["a", "b", "c", "d", "mapped", "e", "f", "in_use", "g", "h"]
    ]


def footprint():
    """Bytes in use on the heap, resident bytes, and mappings."""
    gc.collect()
    heap = ctypes.CFUNCTYPE(HeapInfo)(("mallinfo2", ctypes.CDLL(None)))()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return np.array([heap.in_use + heap.mapped, resident, Path("/proc/self/maps").read_text().count("\n")])


def growth(step, count):
    """After a tenth as many steps, to fill the pools."""
    for i in range(count // 10):
        step(i)
    before = footprint()
    for i in range(count // 10, count // 10 + count):
        step(i)
    heap, resident, mappings = footprint() - before
    print(f"{count} steps: heap {heap:+} bytes, resident {resident:+} bytes, mappings {mappings:+}")
    return heap, resident, mappings


def test_calls():
    update = jax.jit(lambda x, y: (x + y, y @ y), donate_argnums=0)
    state = jnp.zeros(8)

    def call(i):
        nonlocal state
        state, total = update(state, np.ones(8, np.float32))
        assert i % 100 or float(total) == 8

    heap, resident, mappings = growth(call, CALLS)
    assert state[0] == CALLS + CALLS // 10
    assert heap < 256 << 10 and resident < 8 << 20 and mappings < 10


def test_compiles():
    def compile_and_run(i):  # Each has a kernel of its own.
        program = jax.jit(lambda x: jax.lax.add(x, np.float32(i)))
        assert np.asarray(program(np.ones(50, np.float32)))[49] == i + 1

    heap, resident, mappings = growth(compile_and_run, COMPILES)
    assert heap < min(COMPILES * 8000, OBJECT_CACHE_BYTES) and resident < 2 * OBJECT_CACHE_BYTES
    assert mappings < 20


def test_many_threads_compile_and_run_at_once():
    shared = jax.jit(lambda x: x @ x)

    def work(i):
        own = jax.jit(lambda x: jnp.sum(x) + i // 2)
        ones = jax.device_put(np.ones((64, 64), np.float32), jax.devices()[i % 2])
        return {float(own(shared(ones))) for _ in range(20)}

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(16))) == [{64**3 + i // 2} for i in range(16)]
