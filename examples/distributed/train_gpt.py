"""Trains a small GPT data-parallel, fully sharded and tensor-parallel, and compares with one device.

    python train_gpt.py --devices 4      four devices in one process
    python train_gpt.py --processes 2    two processes on this machine, started for you
    python train_gpt.py --processes 2 --process 0 --coordinator HOST:PORT    one of them, started by hand

The model is written once. A strategy only says how its arrays are divided.
"""

import argparse
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

BATCH, LENGTH, WIDTH, HEADS, VOCABULARY, BLOCKS = 4, 128, 192, 4, 2048, 3
AXIS = "devices"

Tree = Any  # Arrays in nested dictionaries and lists.


class Strategy(NamedTuple):
    """For each use of an array, the named dimensions that are divided among the devices."""

    stored: str  # Parameters, gradients and the optimizer's state.
    used: str  # Parameters, while their layer runs.
    activations: str


STRATEGIES = {
    "data-parallel": Strategy(stored="", used="", activations="b"),
    "fully-sharded": Strategy(stored="w", used="", activations="b"),
    "tensor-parallel": Strategy(stored="hfv", used="hfv", activations=""),
}

# Each parameter's dimensions, in the letters of the products below.
SIZES = {"l": LENGTH, "w": WIDTH, "t": 3, "h": HEADS, "d": WIDTH // HEADS, "f": 4 * WIDTH, "v": VOCABULARY}
NORM = {"scale": "w", "bias": "w"}
BLOCK = {
    "norm1": NORM,
    "qkv": "wthd",
    "qkv_bias": "thd",
    "out": "hdw",
    "out_bias": "w",
    "norm2": NORM,
    "up": "wf",
    "up_bias": "f",
    "down": "fw",
    "down_bias": "w",
}


def parameter_dimensions(blocks: int) -> Tree:
    return {"tokens": "vw", "positions": "lw", "norm": NORM, "blocks": [BLOCK] * blocks}


def initial_state(blocks: int) -> Tree:
    """The parameters, and AdamW's step count and two moments."""
    rng = np.random.default_rng(0)

    def parameter(path: Sequence[Any], dimensions: str) -> np.ndarray:
        noise = 0.03 * rng.standard_normal([SIZES[letter] for letter in dimensions], np.float32)
        return noise + (path[-1].key == "scale")

    parameters = jax.tree.map_with_path(parameter, parameter_dimensions(blocks))
    zeros = jax.tree.map(np.zeros_like, parameters)
    return parameters, np.int32(0), zeros, zeros


def make_batch(step: int) -> np.ndarray:
    """Runs of consecutive tokens, which a few steps can learn something of."""
    starts = np.random.default_rng(step).integers(0, 64, (BATCH, 1))
    return (starts + np.arange(LENGTH + 1)).astype(np.int32)


def layer_norm(p: Tree, x: jax.Array) -> jax.Array:
    mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    return (x - mean) * jax.lax.rsqrt(variance + 1e-5) * p["scale"] + p["bias"]


def attention(p: Tree, x: jax.Array) -> jax.Array:
    q, k, v = jnp.unstack(jnp.einsum("blw,wthd->blthd", x, p["qkv"]) + p["qkv_bias"], axis=2)
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * SIZES["d"] ** -0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -jnp.inf))
    return jnp.einsum("blhd,hdw->blw", jnp.einsum("bhqk,bkhd->bqhd", weights, v), p["out"]) + p["out_bias"]


def feed_forward(p: Tree, x: jax.Array) -> jax.Array:
    return jax.nn.gelu(x @ p["up"] + p["up_bias"]) @ p["down"] + p["down_bias"]


def adamw(state: Tree, gradients: Tree) -> Tree:
    parameters, count, first, second = state
    count += 1
    norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradients)))
    gradients = jax.tree.map(lambda g: g / jnp.maximum(norm, 1.0), gradients)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradients)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradients)

    def update(p: jax.Array, m: jax.Array, v: jax.Array) -> jax.Array:
        return p - 1e-3 * (m / (1 - 0.9**count) / (jnp.sqrt(v / (1 - 0.999**count)) + 1e-8) + 0.1 * p)

    return jax.tree.map(update, parameters, first, second), count, first, second


class Trainer:
    def __init__(self, devices: Sequence[Any], strategy: Strategy, blocks: int = BLOCKS) -> None:
        self._mesh, self._strategy = Mesh(np.array(devices), (AXIS,)), strategy
        self._dimensions = parameter_dimensions(blocks)
        stored, whole = self._shardings(self._dimensions, strategy.stored), self._shardings("", "")
        shardings = stored, whole, stored, stored
        self.state = jax.tree.map(self._place, initial_state(blocks), shardings)
        self._step = jax.jit(self._train, out_shardings=(shardings, whole), donate_argnums=0)

    def place_batch(self, tokens: np.ndarray) -> jax.Array:
        return self._place(tokens, self._shardings("bl", self._strategy.activations))

    def step(self, tokens: jax.Array) -> jax.Array:
        self.state, loss = self._step(self.state, tokens)
        return loss

    def _shardings(self, dimensions: Tree, divided: str) -> Tree:
        def sharding(letters: str) -> NamedSharding:
            return NamedSharding(self._mesh, P(*(AXIS if letter in divided else None for letter in letters)))

        return jax.tree.map(sharding, dimensions)

    def _divide(self, arrays: Tree, dimensions: Tree, divided: str) -> Tree:
        return jax.lax.with_sharding_constraint(arrays, self._shardings(dimensions, divided))

    @staticmethod
    def _place(array: np.ndarray, sharding: NamedSharding) -> jax.Array:
        """Each process hands over only the parts that its own devices hold."""
        return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])

    def _loss(self, parameters: Tree, tokens: jax.Array) -> jax.Array:
        def use(name: str) -> Tree:
            return self._divide(parameters[name], self._dimensions[name], self._strategy.used)

        def activations(x: jax.Array) -> jax.Array:
            return self._divide(x, "blw", self._strategy.activations)

        embedding = use("tokens")
        x = activations(embedding[tokens[:, :-1]] + use("positions"))
        for stored in parameters["blocks"]:
            p = self._divide(stored, BLOCK, self._strategy.used)
            x = activations(x + attention(p, layer_norm(p["norm1"], x)))
            x = activations(x + feed_forward(p, layer_norm(p["norm2"], x)))
        logits = jnp.einsum("blw,vw->blv", layer_norm(use("norm"), x), embedding)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[:, 1:, None], -1).mean()

    def _train(self, state: Tree, tokens: jax.Array) -> tuple[Tree, jax.Array]:
        loss, gradients = jax.value_and_grad(self._loss)(state[0], tokens)
        return adamw(state, self._divide(gradients, self._dimensions, self._strategy.stored)), loss


def compare(steps: int, blocks: int, report: Callable[[str], object] = print) -> None:
    def losses(name: str, devices: Sequence[Any], strategy: Strategy) -> list[float]:
        trainer = Trainer(devices, strategy, blocks)
        values = [float(trainer.step(trainer.place_batch(make_batch(step)))) for step in range(steps)]
        report(f"{name:16} loss {values[0]:.4f} -> {values[-1]:.4f}")
        return values

    expected = losses("one device", jax.local_devices()[:1], Strategy("", "", ""))
    for name, strategy in STRATEGIES.items():
        np.testing.assert_allclose(losses(name, jax.devices(), strategy), expected, rtol=1e-4)
    report(f"The losses agree on {jax.device_count()} devices in {jax.process_count()} process(es).")


def free_loopback_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--devices", type=int, default=1, help="CPU devices in each process")
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--process", type=int, help="which of them this is")
    parser.add_argument("--coordinator", help="HOST:PORT, where process 0 listens")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--blocks", type=int, default=BLOCKS)
    options = parser.parse_args()
    if (options.process is None) != (options.coordinator is None):
        parser.error("--process and --coordinator go together")
    if options.processes * options.devices not in (1, 2, 4):
        parser.error("the batch and the heads divide among 1, 2 or 4 devices")

    if options.processes > 1 and options.process is None:
        command = [sys.executable, *sys.argv, "--coordinator", free_loopback_address(), "--process"]
        children = [subprocess.Popen([*command, str(process)]) for process in range(options.processes)]
        sys.exit(any([child.wait() for child in children]))  # noqa: C419 (all must end)

    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS") or "kiln")
    jax.config.update("jax_num_cpu_devices", options.devices)
    if options.processes > 1:
        # Without a bind address, the coordinator would listen on every interface.
        address = options.coordinator
        jax.distributed.initialize(
            address, options.processes, options.process, coordinator_bind_address=address
        )
    try:
        compare(options.steps, options.blocks, lambda line: options.process or print(line, flush=True))
    except jax.errors.JaxRuntimeError as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)  # At an ordinary exit, JAX would wait for the process that was lost.


if __name__ == "__main__":
    main()
