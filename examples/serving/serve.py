"""Serves HuggingFaceTB/SmolLM2-135M-Instruct with continuous batching over a paged KV cache.

Each step runs one executable on a fixed number of tokens: one for every sequence that is decoding, and chunks
of prompts in the rest. A request joins as soon as there are pages for it, and gives them back when it ends.

    pip install '.[examples]'
    python examples/serving/serve.py "Why is the sky blue?" "Name three rivers."
    python examples/serving/serve.py --check
"""

import argparse
import collections
import dataclasses
import functools
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import kiln
import numpy as np

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHAT = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"
)
QUESTIONS = [
    "What is the capital of France?",
    "Explain in two sentences how a rainbow forms.",
    "Write a Python function that reverses a string.",
    "Give me three tips for sleeping well.",
    "Who wrote Hamlet?",
    "Rewrite this politely: send me the report now, I have been waiting for it since Monday morning.",
]

Weights = dict[str, Any]


class Model(NamedTuple):
    layers: int
    kv_heads: int
    head_size: int
    rope_theta: float
    epsilon: float
    end_token: int


class Limits(NamedTuple):
    tokens: int = 32  # In a step.
    sequences: int = 4
    pages: int = 256
    page_size: int = 16
    pages_per_sequence: int = 64


class Batch(NamedTuple):
    tokens: Any
    positions: Any
    kv_lens: Any
    page_indices: Any
    cu_q_lens: Any
    num_seqs: Any


def transformer(
    model: Model, weights: Weights, tokens: Any, positions: Any, last: Any, attend: Callable[..., jax.Array]
) -> jax.Array:
    """Llama's layers around `attend(layer, q, k, v)`. Returns the likeliest tokens after the rows `last`."""
    angles = positions[:, None, None] * model.rope_theta ** -jnp.linspace(
        0, 1, model.head_size // 2, endpoint=False
    )

    def rotate(x: jax.Array) -> jax.Array:
        a, b = jnp.split(x, 2, axis=-1)
        return jnp.concatenate(
            [a * jnp.cos(angles) - b * jnp.sin(angles), b * jnp.cos(angles) + a * jnp.sin(angles)], -1
        )

    def normalize(name: str, x: jax.Array) -> jax.Array:
        return (
            x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + model.epsilon) * weights[f"{name}.weight"]
        )

    def linear(name: str, x: jax.Array) -> jax.Array:
        return x @ weights[f"{name}.weight"]

    x = weights["embed_tokens.weight"][tokens]
    for layer in range(model.layers):
        name = f"layers.{layer}"
        normal = normalize(f"{name}.input_layernorm", x)
        q, k, v = (
            linear(f"{name}.self_attn.{p}_proj", normal).reshape(len(x), -1, model.head_size) for p in "qkv"
        )
        x += linear(f"{name}.self_attn.o_proj", attend(layer, rotate(q), rotate(k), v).reshape(len(x), -1))
        normal = normalize(f"{name}.post_attention_layernorm", x)
        hidden = jax.nn.silu(linear(f"{name}.mlp.gate_proj", normal)) * linear(f"{name}.mlp.up_proj", normal)
        x += linear(f"{name}.mlp.down_proj", hidden)
    return (weights["embed_tokens.weight"] @ normalize("norm", x[last]).T).argmax(0)


@functools.partial(jax.jit, static_argnames="model", donate_argnames="cache")
def paged_step(model: Model, weights: Weights, cache: list[jax.Array], batch: Batch) -> tuple[jax.Array, Any]:
    def attend(layer: int, q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
        out, cache[layer] = kiln.ops.ragged_paged_attention_with_update(
            q,
            k,
            v,
            cache[layer],
            batch.kv_lens,
            batch.page_indices,
            batch.cu_q_lens,
            batch.num_seqs,
            sm_scale=model.head_size**-0.5,
        )
        return out

    return transformer(model, weights, batch.tokens, batch.positions, batch.cu_q_lens[1:] - 1, attend), cache


@dataclasses.dataclass(eq=False)
class Request:
    prompt: list[int]
    most_tokens: int
    answer: list[int] = dataclasses.field(default_factory=list)
    pages: list[int] = dataclasses.field(default_factory=list)
    cached: int = 0  # Tokens whose keys are in its pages.

    def unread(self) -> list[int]:
        return (self.prompt + self.answer)[self.cached :]


class Server:
    def __init__(self, model: Model, weights: Weights, limits: Limits) -> None:
        self.model, self.weights, self.limits = model, weights, limits
        shape = (limits.pages, limits.page_size, 2 * model.kv_heads, model.head_size)
        self.cache = [jnp.zeros(shape) for _ in range(model.layers)]
        self.free_pages = list(range(limits.pages))
        self.waiting: collections.deque[Request] = collections.deque()
        self.running: list[Request] = []

    def submit(self, request: Request) -> None:
        """May be called between any two steps."""
        room = min(self.limits.pages, self.limits.pages_per_sequence) * self.limits.page_size
        if not request.prompt or not 0 < request.most_tokens <= room - len(request.prompt):
            raise ValueError(f"a prompt and its answer need a token each, and at most {room} together")
        self.waiting.append(request)

    def step(self) -> list[Request]:
        """Returns the requests that have ended."""
        self._admit()
        batch, active = self._fill_batch()
        following, self.cache = paged_step(self.model, self.weights, self.cache, batch)
        ended = []
        for request, token in zip(active, following.tolist()):
            if request.unread():
                continue  # It is still reading its prompt.
            request.answer.append(token)
            if token == self.model.end_token or len(request.answer) == request.most_tokens:
                self.running.remove(request)
                self.free_pages += request.pages
                ended.append(request)
        return ended

    def run(self) -> Iterator[Request]:
        while self.waiting or self.running:
            yield from self.step()

    def _admit(self) -> None:
        """A request takes all the pages that it may need, so none ever has to be evicted."""
        while self.waiting and len(self.running) < self.limits.sequences:
            request = self.waiting[0]
            count = -(-(len(request.prompt) + request.most_tokens) // self.limits.page_size)
            if count > len(self.free_pages):
                break
            request.pages = [self.free_pages.pop() for _ in range(count)]
            self.running.append(self.waiting.popleft())

    def _fill_batch(self) -> tuple[Batch, list[Request]]:
        """Those that decode go first, so that a long prompt never holds them up."""
        size, count = self.limits.tokens, self.limits.sequences
        shapes = [size, size, count, (count, self.limits.pages_per_sequence), count + 1, 1]
        batch = Batch(*(np.zeros(shape, np.int32) for shape in shapes))
        active: list[Request] = []
        row = 0
        for slot, request in enumerate(sorted(self.running, key=lambda request: not request.answer)):
            if not (chunk := request.unread()[: size - row]):
                break
            batch.tokens[row : row + len(chunk)] = chunk
            batch.positions[row : row + len(chunk)] = request.cached + np.arange(len(chunk))
            request.cached += len(chunk)
            row += len(chunk)
            batch.kv_lens[slot], batch.cu_q_lens[slot + 1] = request.cached, row
            batch.page_indices[slot, : len(request.pages)] = request.pages
            active.append(request)
        batch.num_seqs[0] = len(active)
        return batch, active


@functools.partial(jax.jit, static_argnames="model", donate_argnames="cache")
def unpaged_step(model: Model, weights: Weights, cache: list[jax.Array], token: Any, position: Any) -> Any:
    def attend(layer: int, q: jax.Array, k: jax.Array, v: jax.Array) -> jax.Array:
        cache[layer] = cache[layer].at[:, position].set(jnp.concatenate([k, v]))
        keys, values = cache[layer]
        return jax.nn.dot_product_attention(q, keys, values, mask=(jnp.arange(len(keys)) <= position)[None])

    return transformer(model, weights, token[None], position[None], jnp.zeros(1, int), attend)[0], cache


def unpaged_answer(model: Model, weights: Weights, request: Request, capacity: int) -> list[int]:
    """For comparison: plain JAX, one token at a time, with a contiguous cache."""
    cache = [jnp.zeros((2, capacity, model.kv_heads, model.head_size)) for _ in range(model.layers)]
    answer: list[int] = []
    for position in range(len(request.prompt) + request.most_tokens - 1):
        token = (request.prompt + answer)[position]
        following, cache = unpaged_step(model, weights, cache, np.int32(token), np.int32(position))
        if position >= len(request.prompt) - 1:
            answer.append(following.item())
            if answer[-1] == model.end_token:
                break
    return answer


def download() -> tuple[Model, Weights, Any]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    config = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())
    model = Model(
        layers=config["num_hidden_layers"],
        kv_heads=config["num_key_value_heads"],
        head_size=config["hidden_size"] // config["num_attention_heads"],
        rope_theta=float(config["rope_theta"]),
        epsilon=config["rms_norm_eps"],
        end_token=config["eos_token_id"],
    )
    weights = {
        name.removeprefix("model."): jnp.asarray(array.T if "_proj" in name else array, jnp.float32)
        for name, array in load_file(hf_hub_download(MODEL, "model.safetensors")).items()
    }
    return model, weights, Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("questions", nargs="*", default=QUESTIONS)
    parser.add_argument("--tokens", type=int, default=48, help="the most in an answer")
    parser.add_argument(
        "--check", action="store_true", help="compare the tokens with those of unpaged decoding"
    )
    options = parser.parse_args()

    jax.config.update("jax_platforms", jax.config.values["jax_platforms"] or "kiln")
    model, weights, tokenizer = download()
    server = Server(model, weights, Limits())
    questions = {
        Request(tokenizer.encode(CHAT.format(text)).ids, options.tokens): text for text in options.questions
    }
    server.step()  # An empty batch, to compile.
    try:
        for request in questions:
            server.submit(request)
    except ValueError as error:
        parser.error(str(error))
    start = time.perf_counter()
    for request in server.run():
        print(f"> {questions[request]}\n{tokenizer.decode(request.answer).strip()}\n", flush=True)
    read, written = (
        sum(len(getattr(request, part)) for request in questions) for part in ("prompt", "answer")
    )
    print(f"Read {read} tokens and wrote {written} in {time.perf_counter() - start:.1f} s.")
    if options.check:
        capacity = max(len(request.prompt) for request in questions) + options.tokens
        if any(request.answer != unpaged_answer(model, weights, request, capacity) for request in questions):
            sys.exit("The tokens DIFFER from those of unpaged decoding.")
        print("The tokens equal those of unpaged decoding.")


if __name__ == "__main__":
    main()
