"""Bayesian inference with NumPyro. Each program returns its results by name.

Chains are short and cautious, or NUTS would magnify rounding errors until two runs had nothing in common.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from numpyro.infer.autoguide import AutoMultivariateNormal


def hierarchical_regression():
    """Counts with an effect for each group, sampled by two vectorised NUTS chains."""
    random = np.random.default_rng(0)
    features, groups = random.normal(size=(150, 3)), random.integers(7, size=150)
    slopes = np.array([0.5, -0.3, 0.1])
    counts = random.poisson(np.exp(1 + features @ slopes + 0.3 * random.normal(size=7)[groups]))

    def model():
        slopes = numpyro.sample("slopes", dist.StudentT(4).expand([3]))
        spread = numpyro.sample("spread", dist.HalfCauchy())
        effects = numpyro.sample("effects", dist.Normal(1, spread).expand([7]))
        dispersion = numpyro.sample("dispersion", dist.Gamma(5, 0.2))
        mean = jnp.exp(features @ slopes + effects[groups])
        numpyro.sample("counts", dist.NegativeBinomial2(mean, dispersion), obs=counts)

    chains = {"num_chains": 2, "chain_method": "vectorized", "progress_bar": False}
    kernel = NUTS(model, dense_mass=True, target_accept_prob=0.95, max_tree_depth=5)
    sampler = MCMC(kernel, num_warmup=25, num_samples=25, **chains)
    sampler.run(jax.random.key(0), extra_fields=["num_steps"])
    samples = sampler.get_samples()
    np.testing.assert_allclose(samples["slopes"].mean(0), slopes, atol=0.2)
    return samples | sampler.get_extra_fields()


def gaussian_process():
    """Variational inference for a kernel's parameters, with a Cholesky factorisation in every step."""
    x = np.linspace(0, 5, 30)
    y = np.sin(2 * x) + 0.1 * np.random.default_rng(0).normal(size=30)

    def model():
        height, length, noise = numpyro.sample("kernel", dist.LogNormal(-1, 1).expand([3]).to_event())
        covariance = height * jnp.exp(-0.5 * ((x[:, None] - x) / length) ** 2) + noise * jnp.eye(30)
        numpyro.sample("y", dist.MultivariateNormal(0, covariance), obs=y)

    inference = SVI(model, AutoMultivariateNormal(model), numpyro.optim.Adam(0.05), Trace_ELBO(4))
    result = inference.run(jax.random.key(0), 150, progress_bar=False)
    assert result.losses[-10:].mean() < result.losses[:10].mean()
    return {"losses": result.losses, **result.params}
