"""Training with Flax and Optax. Each program returns its results by name."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx


class ConvolutionalNetwork(nn.Module):
    @nn.compact
    def __call__(self, x, training):
        x = nn.Conv(12, (3, 3), use_bias=False)(x)
        x = nn.gelu(nn.BatchNorm(use_running_average=not training)(x))
        x = nn.max_pool(x, (2, 2), (2, 2))
        x = x + nn.Conv(12, (3, 3), feature_group_count=12)(x)
        x = nn.silu(nn.GroupNorm(4)(nn.Conv(20, (3, 3), strides=2)(x)))
        return nn.Dense(5)(nn.Dropout(0.1, deterministic=not training)(x.mean((1, 2))))


def image_classifier():
    random = np.random.default_rng(0)
    labels = random.integers(5, size=24)
    images = np.float32(random.normal(size=(5, 1, 1, 3))[labels] + random.normal(size=(24, 18, 18, 3)))
    model = ConvolutionalNetwork()
    optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.sgd(0.1, momentum=0.9, nesterov=True))

    def loss(parameters, statistics, key):
        variables = {"params": parameters, **statistics}
        logits, statistics = model.apply(variables, images, True, rngs=key, mutable="batch_stats")
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean(), statistics

    @jax.jit(donate_argnums=(0, 1, 2))
    def step(parameters, statistics, state, key):
        (value, statistics), gradient = jax.value_and_grad(loss, has_aux=True)(parameters, statistics, key)
        updates, state = optimizer.update(gradient, state)
        return optax.apply_updates(parameters, updates), statistics, state, value

    statistics = model.init(jax.random.key(0), images, False)
    parameters = statistics.pop("params")
    state, losses = optimizer.init(parameters), []
    for key in jax.random.split(jax.random.key(1), 12):
        parameters, statistics, state, value = step(parameters, statistics, state, key)
        losses.append(value)
    assert losses[-1] < losses[0] / 2
    return {"losses": losses, "logits": model.apply({"params": parameters, **statistics}, images, False)}


class LanguageModel(nnx.Module):
    def __init__(self, vocabulary, width, rngs):
        self.embed = nnx.Embed(vocabulary, width, rngs=rngs)
        self.recurrence = nnx.RNN(nnx.GRUCell(width, width, rngs=rngs))
        self.norm = nnx.LayerNorm(width, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(3, width, decode=False, rngs=rngs)

    def __call__(self, tokens):
        x = self.recurrence(self.embed(tokens))
        return self.embed.attend(x + self.attention(self.norm(x), mask=nnx.make_causal_mask(tokens)))


def language_model():
    tokens = jnp.asarray((np.arange(10)[:, None] + 3 * np.arange(22)) % 37)
    model = LanguageModel(37, 48, nnx.Rngs(0))
    schedule = optax.warmup_cosine_decay_schedule(1e-3, 1e-2, 3, 20)
    optimizer = nnx.Optimizer(model, optax.adamw(schedule, eps=1e-5), wrt=nnx.Param)

    def loss(model):
        return optax.softmax_cross_entropy_with_integer_labels(model(tokens[:, :-1]), tokens[:, 1:]).mean()

    @nnx.jit
    def step(model, optimizer):
        value, gradient = nnx.value_and_grad(loss)(model)
        optimizer.update(model, gradient)
        return value

    losses = [step(model, optimizer) for _ in range(15)]
    assert losses[-1] < losses[0] / 2
    return {"losses": losses, "logits": model(tokens)}
