"""Differential equations with Equinox and Diffrax. Each program returns its results by name."""

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import optax
import pytest


def neural_ode():
    """Fits a spiral, differentiating through adaptive steps."""
    times = jnp.linspace(0, 2, 15)
    starts = jax.random.normal(jax.random.key(0), (8, 2))

    def solve(field, start):
        return diffrax.diffeqsolve(
            diffrax.ODETerm(lambda t, y, _: field(y)),
            diffrax.Tsit5(),
            times[0],
            times[-1],
            0.1,
            start,
            saveat=diffrax.SaveAt(ts=times),
            stepsize_controller=diffrax.PIDController(rtol=1e-4, atol=1e-6),
            max_steps=64,
        ).ys

    def paths(field):
        return jax.vmap(lambda start: solve(field, start))(starts)

    target = paths(lambda y: jnp.array([[-0.1, 1], [-1, -0.1]]) @ y)
    model = eqx.nn.MLP(2, 2, 24, 2, jax.nn.softplus, key=jax.random.key(1))
    optimizer = optax.adabelief(1e-2)

    @eqx.filter_jit
    def step(model, state):
        value, gradient = eqx.filter_value_and_grad(lambda f: jnp.mean((paths(f) - target) ** 2))(model)
        updates, state = optimizer.update(gradient, state)
        return eqx.apply_updates(model, updates), state, value

    state, losses = optimizer.init(eqx.filter(model, eqx.is_array)), []
    for _ in range(20):
        model, state, value = step(model, state)
        losses.append(value)
    assert losses[-1] < losses[0] / 2
    return {"target": target, "losses": losses, "weights": model.layers[0].weight}


def stiff_kinetics():
    """Robertson's reactions, by an implicit method with Newton iterations and LU factorisations."""

    def rates(t, y, _):
        slow, medium, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return jnp.stack([medium - slow, slow - medium - fast, fast])

    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(rates),
        diffrax.Kvaerno5(),
        0.0,
        100.0,
        2e-4,
        jnp.array([1.0, 0, 0]),
        saveat=diffrax.SaveAt(ts=jnp.logspace(-4, 1.9, 9)),
        stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
    )
    return {"concentrations": solution.ys, "steps": solution.stats["num_steps"]}


def stochastic_paths():
    """Ornstein-Uhlenbeck paths on Brownian trees, and Equinox's run-time error when steps run out."""

    @eqx.filter_jit
    def solve(key, step):
        noise = diffrax.VirtualBrownianTree(0, 1, 1e-3, (3,), key)
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, y, _: -y), diffrax.ControlTerm(lambda t, y, _: 0.3 * jnp.eye(3), noise)
        )
        return diffrax.diffeqsolve(terms, diffrax.Heun(), 0, 1, step, jnp.ones(3), max_steps=100).ys

    with pytest.raises(Exception, match="maximum number of solver steps"):
        solve(jax.random.key(0), jnp.array(1e-3))
    return {"ends": jax.vmap(solve, (0, None))(jax.random.split(jax.random.key(0), 33), 0.02)}
