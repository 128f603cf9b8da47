"""Ragged paged attention against JAX's reference. Run with --platforms=kiln_emulator for the GPU kernel."""

import functools

import jax
import jax.numpy as jnp
import kiln
import numpy as np
import pytest
from jax.experimental.pallas.ops.tpu.ragged_paged_attention import ref_ragged_paged_attention
from numpy.testing import assert_array_equal

ops = kiln.ops
TOLERANCES = {"float32": 1e-5, "bfloat16": 1e-2, "float16": 2e-3}
MIXED = [(1, 37), (11, 11), (2, 50)]


def make_batch(
    sequences, heads=(4, 2), size=32, page=8, dtype="float32", cache=None, seed=0, room=(4, 7, 20)
):
    """`sequences` are their queries and keys. There is `room` for sequences, pages of each, and tokens.

    Unused rows of the cache are NaN, and unused indices are junk.
    """
    random, (count, width, tokens) = np.random.default_rng(seed), room
    q = random.standard_normal((tokens, heads[0], size)).astype(dtype)
    pages = np.full((count * width, page, 2 * heads[1], size), np.nan, np.float32)
    table = random.permutation(count * width).astype(np.int32).reshape(count, width)
    lengths, starts = np.full(count, -5, np.int32), np.full(count + 1, 2**31 - 1, np.int32)
    starts[0] = 0
    for s, (queries, keys) in enumerate(sequences):
        lengths[s], starts[s + 1], key = keys, starts[s] + queries, np.arange(keys)
        pages[table[s, key // page], key % page] = random.standard_normal((keys, *pages.shape[2:]))
        table[s, -(-keys // page) :] = -7
    return [q, pages.astype(cache or dtype), lengths, table, starts, np.int32([len(sequences)])]


def reference(q, pages, *indices, **options):
    """With NumPy's indices it can be traced, which compiles once rather than for each operation."""
    if pages.itemsize == 1 and not options.get("v_scale"):
        pages = pages.astype(q.dtype)  # Or it would round the weights to 8 bits.
    function = jax.jit(lambda q, pages: ref_ragged_paged_attention(q, pages, *indices, **options))
    return np.asarray(function(*jax.device_put((q, pages), jax.devices("cpu")[0])), np.float64)


def check(actual, expected):
    """The reference has only the live rows."""
    live = np.asarray(actual, np.float64)[: len(expected)]
    assert np.linalg.norm(live - expected) <= TOLERANCES[actual.dtype.name] * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_one_executable_serves_random_batches(dtype):
    attend = ops.ragged_paged_attention.lower(*make_batch(MIXED, dtype=dtype)).compile()
    for seed in range(3):
        random = np.random.default_rng(seed)
        sequences = [(q, random.integers(q, 57)) for q in random.choice([1, 1, 3, 6], seed + 1)]
        operands = make_batch(sequences, dtype=dtype, seed=seed)
        out, expected = attend(*operands), reference(*operands)
        check(out, expected)
        assert not np.asarray(out)[len(expected) :].any()


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ({"size": 128, "heads": (8, 2), "dtype": "bfloat16"}, {"sm_scale": 128**-0.5}),
        ({"size": 256, "heads": (2, 1)}, {"sliding_window": 9, "soft_cap": 5.0}),
        ({"size": 19, "heads": (3, 3), "page": 11, "dtype": "float16"}, {"sm_scale": 0.2}),
        ({}, {"mask_value": -3.0, "sliding_window": 4}),
        ({"dtype": "bfloat16", "cache": "float8_e4m3fn"}, {"k_scale": 0.25, "v_scale": 2.0}),
        ({"cache": "float8_e5m2"}, {}),
    ],
    ids=str,
)
def test_options(form, options):
    operands = make_batch(MIXED, **form)
    check(ops.ragged_paged_attention(*operands, **options), reference(*operands, **options))


def test_without_the_causal_mask_and_with_block_sizes():
    operands = make_batch(MIXED)
    blocks = {"num_kv_pages_per_block": 3, "num_queries_per_block": 5, "vmem_limit_bytes": 1}
    check(ops.ragged_paged_attention(*operands, causal=False, **blocks), reference(*operands, mask_value=0.0))


def test_pages_before_the_window_may_be_gone():
    operands = make_batch(MIXED)
    expected = reference(*operands, sliding_window=9)
    operands[3][0, :3] = -1
    ops.check_ragged_paged_attention(*operands, sliding_window=9)
    check(ops.ragged_paged_attention(*operands, sliding_window=9), expected)


def without_new_rows(operands):
    """The operands of the updating form that lead to this cache."""
    q, pages, lengths, table, starts, count = operands
    before, new = pages.copy(), np.ones((len(q), *pages.shape[2:]), pages.dtype)
    for s in range(count[0]):
        key = np.arange(lengths[s] - starts[s + 1] + starts[s], lengths[s])
        place = table[s, key // pages.shape[1]], key % pages.shape[1]
        new[starts[s] : starts[s + 1]], before[place] = pages[place], np.nan
    return [q, new[:, 0::2], new[:, 1::2], before, lengths, table, starts, count]


def test_the_update_is_in_place():
    operands = make_batch(MIXED)
    arguments = jax.tree.map(jnp.array, without_new_rows(operands))
    address = arguments[3].unsafe_buffer_pointer()
    out, cache = ops.ragged_paged_attention_with_update(*arguments)
    check(out, reference(*operands))
    assert_array_equal(cache, operands[1])
    assert arguments[3].is_deleted() and cache.unsafe_buffer_pointer() == address


def test_a_loop_of_updates_never_copies_the_cache():
    @functools.partial(jax.jit, donate_argnums=3)
    def repeat(q, k, v, cache, *indices):
        step = lambda _, state: ops.ragged_paged_attention_with_update(state[0], k, v, state[1], *indices)
        return jax.lax.fori_loop(0, 9, step, (q, cache))

    operands = without_new_rows(make_batch(MIXED, room=(4, 2000, 20)))
    memory = repeat.lower(*operands).compile().memory_analysis()
    assert memory.alias_size_in_bytes >= operands[3].nbytes > 4 * memory.temp_size_in_bytes


def test_a_cache_that_is_not_donated_is_left_alone():
    operands = make_batch(MIXED)
    arguments = jax.tree.map(jnp.array, without_new_rows(operands))
    _, cache = jax.jit(lambda *a: ops.ragged_paged_attention_with_update(*a))(*arguments)
    assert_array_equal(cache, operands[1])
    assert_array_equal(arguments[3], without_new_rows(operands)[3])


@pytest.mark.parametrize(
    ("operand", "place", "value", "spoiled", "cause"),
    [
        (2, 1, 10, [1], "sequence 1: it has 11 queries, but kv_lens is 10"),
        (2, 0, -(2**31), [0], "sequence 0: it has 1 queries, but kv_lens is -2147483648"),
        (2, 2, 57, [2], "sequence 2: kv_lens is 57, but page_indices has room for 7 pages of 8"),
        (3, (1, 1), 28, [1], "sequence 1: entry 1 of its page_indices is 28, and kv_pages has 28 pages"),
        (3, (0, 4), -1, [0], "sequence 0: entry 4 of its page_indices is -1"),
        (4, 3, 21, [2], "sequence 2: cu_q_lens gives it the rows from 12 to 21, and q has 20"),
        (4, 1, 2**31 - 1, [0, 1], "sequence 0: cu_q_lens gives it the rows from 0 to 2147483647"),
        (4, 2, 0, [1, 2], "sequence 1: cu_q_lens falls from 1 to 0"),
        (4, 0, -1, [0], "sequence 0: cu_q_lens gives it the rows from -1 to 1"),
        (5, 0, 5, [0, 1, 2], "num_seqs is 5, and kv_lens has room for 4"),
        (5, 0, -1, [0, 1, 2], "num_seqs is -1"),
    ],
)
def test_bad_indices_spoil_only_their_own_sequence(operand, place, value, spoiled, cause):
    operands = make_batch(MIXED)
    ops.check_ragged_paged_attention(*operands)
    expected, (q, k, v, before, *_) = (
        np.array(ops.ragged_paged_attention(*operands)),
        without_new_rows(operands),
    )
    after = operands[1].copy()
    for s in spoiled:
        expected[operands[4][s] : operands[4][s + 1]] = np.nan
        after[operands[3][s][operands[3][s] >= 0]] = before[operands[3][s][operands[3][s] >= 0]]
    operands[operand][place] = value
    with pytest.raises(ValueError, match=cause):
        ops.check_ragged_paged_attention(*operands)
    assert_array_equal(ops.ragged_paged_attention(*operands)[:14], expected[:14])
    out, cache = ops.ragged_paged_attention_with_update(q, k, v, jnp.array(before), *operands[2:])
    assert_array_equal(out[:14], expected[:14])
    assert_array_equal(cache, after)


def test_empty_sequences_and_batches():
    operands = make_batch([(0, 0), (2, 9), (0, 30)])
    assert np.isfinite(out := np.asarray(ops.ragged_paged_attention(*operands))).all() and out[:2].all()
    assert not np.asarray(ops.ragged_paged_attention(*make_batch([]))).any()
    assert ops.ragged_paged_attention(*make_batch([], room=(4, 7, 0))).shape == (0, 4, 32)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({0: lambda q: q[0]}, r"q must be \[tokens, query heads, head size\], not f32\[4,32\]"),
        ({0: lambda q: q[..., :8]}, "q has heads of size 8, and kv_pages of size 32"),
        ({0: lambda q: q[:, :3]}, "the 3 query heads must be a positive multiple of the 2 KV heads"),
        ({1: lambda pages: pages[:, :, :3]}, "even number of heads"),
        ({1: lambda pages: np.zeros(pages.shape, np.int8)}, "kv_pages must be f32, bf16, f16 or .*, not s8"),
        (dict.fromkeys([0, 1], lambda x: np.tile(x, 9)), "the head size must be from 1 to 256, not 288"),
        ({2: lambda lengths: lengths.astype(np.uint32)}, r"kv_lens must be s32\[4\], not u32\[4\]"),
        ({4: lambda starts: starts[:4]}, r"cu_q_lens must be s32\[5\], not s32\[4\]"),
        ({5: lambda count: count[0]}, r"num_seqs must be s32\[1\], not s32\[\]"),
        ({"sliding_window": 0}, "sliding_window must be positive"),
        ({"soft_cap": 0.0}, "soft_cap must not be 0"),
        ({"sm_scale": float("nan")}, "sm_scale must be finite"),
        ({"num_queries_per_block": -1}, "num_queries_per_block must be positive"),
        ({"num_kv_pages_per_block": 8}, "at most the 7 pages of a sequence, not 8"),
    ],
)
def test_bad_shapes_and_options_are_compile_errors(changes, cause):
    operands = [changes.get(i, np.asarray)(operand) for i, operand in enumerate(make_batch(MIXED))]
    options = {name: value for name, value in changes.items() if isinstance(name, str)}
    with pytest.raises(jax.errors.JaxRuntimeError, match=cause):
        ops.ragged_paged_attention.lower(*operands, **options).compile()
    with pytest.raises(ValueError, match=cause):
        ops.check_ragged_paged_attention(*operands, **options)


def test_new_rows_must_have_the_caches_type():
    q, k, *rest = without_new_rows(make_batch(MIXED))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"k must be f32\[20,2,32\], not f16"):
        ops.ragged_paged_attention_with_update(q, k.astype(np.float16), *rest)
    with pytest.raises(TypeError, match="no option 'window'"):
        ops.ragged_paged_attention_with_update(q, k, *rest, window=3)


def test_continuous_batching_gives_the_tokens_of_unpaged_decoding():
    from examples.serving import serve

    model = serve.Model(layers=2, kv_heads=2, head_size=8, rope_theta=100.0, epsilon=1e-5, end_token=3)
    shapes = {"embed_tokens": (61, 32), "norm": (32,)}
    for layer in range(model.layers):
        parts = {f"self_attn.{p}_proj": (32, 16 if p in "kv" else 32) for p in "qkvo"}
        parts |= {f"mlp.{p}_proj": (32, 32) for p in ("gate", "up", "down")}
        parts |= {"input_layernorm": (32,), "post_attention_layernorm": (32,)}
        shapes |= {f"layers.{layer}.{name}": shape for name, shape in parts.items()}
    random = np.random.default_rng(0)
    weights = {
        f"{name}.weight": jnp.asarray(0.5 * random.standard_normal(shape, np.float32))
        for name, shape in shapes.items()
    }
    # Prompts span several steps, requests wait for pages, and pages are used again.
    server = serve.Server(
        model, weights, serve.Limits(tokens=8, sequences=3, pages=12, page_size=4, pages_per_sequence=8)
    )
    requests = [serve.Request(random.integers(4, 61, n).tolist(), 8) for n in (3, 19, 1, 10, 6)]
    for request in requests:
        server.submit(request)
    assert set(server.run()) == set(requests) and len(server.free_pages) == 12
    assert len({token for request in requests for token in request.answer}) > 10
    for request in requests:
        assert request.answer == serve.unpaged_answer(model, weights, request, 32)


def test_heads_shard_among_devices():
    operands, heads = make_batch(MIXED), jax.P(None, "x")
    mesh = jax.sharding.Mesh(jax.devices()[:2], "x")
    specs = (heads, jax.P(None, None, "x"), *[jax.P()] * 4)
    attend = jax.shard_map(ops.ragged_paged_attention, mesh=mesh, in_specs=specs, out_specs=heads)
    check(jax.jit(attend)(*operands), reference(*operands))


def test_a_sequence_has_the_same_bits_on_any_threads_and_beside_any_others(run_python):
    if jax.default_backend() != "cpu":
        pytest.skip("the CPU's promise")
    program = """
        import hashlib, kiln
        random = np.random.default_rng(0)
        q, pages = (random.standard_normal(shape, np.float32) for shape in [(50, 4, 64), (300, 16, 4, 64)])
        table, starts = random.integers(300, size=(3, 300), dtype=np.int32), np.int32([0, 1, 41, 50])
        lengths, count = np.int32([4800, 4500, 9]), np.int32([%d])
        out = kiln.ops.ragged_paged_attention(q, pages, lengths, table, starts, count)
        print(np.isfinite(out).all(), hashlib.sha256(np.asarray(out)[:41]).hexdigest())
    """
    alone, crowded = (run_python(program % count, KILN_NUM_THREADS=n).stdout for count, n in [(2, 1), (3, 5)])
    assert alone == crowded and alone.startswith("True")
