"""Trains a small classifier twice, on stock XLA and on Kiln, and compares loss and time."""

import argparse
import itertools
import statistics
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

CLASSES = 5
WIDTHS = (2, 128, 128, 128, CLASSES)
LEARNING_RATE, DECAY_PER_STEP = 5e-3, 0.985

Tree = Any


class State(NamedTuple):
    parameters: Tree
    mean: Tree  # Adam's running moments of the gradient.
    variance: Tree
    step: Any


class Report(NamedTuple):
    first_loss: float
    last_loss: float
    compile_seconds: float
    step_seconds: float


def make_spirals(random: np.random.Generator, count: int = 1024) -> tuple[np.ndarray, np.ndarray]:
    """Points on interleaved spirals, and the number of the spiral that each is on."""
    labels = random.integers(CLASSES, size=count, dtype=np.int32)
    radius = random.uniform(0.1, 1, count)
    angle = 2 * np.pi * labels / CLASSES + 6 * radius + random.normal(0, 0.25, count)
    return (radius * np.stack([np.cos(angle), np.sin(angle)])).T.astype(np.float32), labels


def make_state(random: np.random.Generator) -> State:
    parameters = [
        (random.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32), np.zeros(outputs, np.float32))
        for inputs, outputs in itertools.pairwise(WIDTHS)
    ]
    mean, variance = (jax.tree.map(np.zeros_like, parameters) for _ in range(2))
    return State(parameters, mean, variance, np.float32(0))


def cross_entropy(parameters: Tree, points: jax.Array, labels: jax.Array) -> jax.Array:
    *hidden, (weights, bias) = parameters
    for layer_weights, layer_bias in hidden:
        points = jax.nn.gelu(points @ layer_weights + layer_bias)
    log_probabilities = jax.nn.log_softmax(points @ weights + bias)
    return -jnp.take_along_axis(log_probabilities, labels[:, None], axis=1).mean()


def train_step(state: State, points: jax.Array, labels: jax.Array) -> tuple[State, jax.Array]:
    loss, gradient = jax.value_and_grad(cross_entropy)(state.parameters, points, labels)
    step = state.step + 1
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state.mean, gradient)
    variance = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, state.variance, gradient)
    rate = LEARNING_RATE * DECAY_PER_STEP**step * jnp.sqrt(1 - 0.999**step) / (1 - 0.9**step)
    parameters = jax.tree.map(
        lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), state.parameters, mean, variance
    )
    return State(parameters, mean, variance, step), loss


def train(backend: str, steps: int) -> Report:
    random = np.random.default_rng(0)
    state, (points, labels) = jax.device_put(
        (make_state(random), make_spirals(random)), jax.devices(backend)[0]
    )
    (points + 1).block_until_ready()  # A compiler's first program also pays for starting it.

    lowered = jax.jit(train_step, donate_argnums=0).lower(state, points, labels)
    start = time.perf_counter()
    compiled = lowered.compile()
    compile_seconds = time.perf_counter() - start

    losses, seconds = [], []
    for _ in range(steps):
        start = time.perf_counter()
        state, loss = compiled(state, points, labels)
        losses.append(float(loss))
        seconds.append(time.perf_counter() - start)
    return Report(losses[0], losses[-1], compile_seconds, statistics.median(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    steps = parser.parse_args().steps

    jax.config.update("jax_platforms", "kiln,cpu")  # The same as setting JAX_PLATFORMS.
    jax.config.update("jax_enable_compilation_cache", False)
    stock, kiln = train("cpu", steps), train("kiln", steps)

    print(f"{'':10}{'first loss':>12}{'last loss':>12}{'compile':>13}{'step':>13}")
    for name, report in (("stock XLA", stock), ("Kiln", kiln)):
        print(
            f"{name:10}{report.first_loss:12.4f}{report.last_loss:12.4f}"
            f"{report.compile_seconds * 1e3:10.0f} ms{report.step_seconds * 1e3:10.3f} ms"
        )
    compile_ratio = stock.compile_seconds / kiln.compile_seconds
    print(f"{'speed-up':34}{compile_ratio:12.1f}x{stock.step_seconds / kiln.step_seconds:12.1f}x")


if __name__ == "__main__":
    main()
