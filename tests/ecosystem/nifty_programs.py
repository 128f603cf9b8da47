"""Field inference with NIFTy. The program returns its results by name."""

import jax
import jax.numpy as jnp
import nifty.re as jft


def correlated_field():
    """Reconstructs a noisy log-normal field and its power spectrum by metric Gaussian inference."""
    maker = jft.CorrelatedFieldMaker("field")
    maker.set_amplitude_total_offset(offset_mean=0.0, offset_std=(0.1, 0.03))
    spectrum = {"fluctuations": (0.5, 0.1), "loglogavgslope": (-3.0, 0.2), "flexibility": (1.0, 0.5)}
    maker.add_fluctuations((30, 36), 1 / 30, **spectrum, asperity=(0.5, 0.05), non_parametric_kind="power")
    field = maker.finalize()
    signal = jft.Model(lambda x: jnp.exp(field(x)), domain=field.domain, init=field.init)

    truth_key, noise_key, start_key, sample_key = jax.random.split(jax.random.key(0), 4)
    truth, noise = signal(signal.init(truth_key)), 0.5
    data = truth + noise * jax.random.normal(noise_key, truth.shape)
    likelihood = jft.Gaussian(data, lambda x: x / noise**2, lambda x: x / noise).amend(signal)
    samples, _ = jft.optimize_kl(
        likelihood,
        0.1 * jft.Vector(likelihood.init(start_key)),
        key=sample_key,
        n_total_iterations=2,
        n_samples=2,
        sample_mode="linear_resample",
        # Conjugate gradients magnify rounding errors unless they run until they converge.
        draw_linear_kwargs={"cg_kwargs": {"resnorm": 1e-8, "maxiter": 300}},
        kl_kwargs={"minimize_kwargs": {"maxiter": 4, "cg_kwargs": {"resnorm": 1e-8, "maxiter": 300}}},
    )
    mean, deviation = jft.mean_and_std(tuple(signal(sample) for sample in samples))
    assert jnp.std(mean - truth) < 0.7 * noise
    return {"truth": truth, "mean": mean, "deviation": deviation}
