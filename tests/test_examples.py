"""The examples, against stock XLA."""

import pytest


def test_quickstart_learns_as_stock_does(run_python):
    done = run_python(
        "import sys; sys.argv[1:] = ['--steps=60']; from examples import quickstart; quickstart.main()"
    )
    stock, kiln = ([float(word) for word in line[10:].split()[:2]] for line in done.stdout.splitlines()[1:3])
    assert kiln == pytest.approx(stock, rel=0.02)
    assert kiln[1] < kiln[0] / 1.5


def test_distilgpt2_with_small_random_weights_generates_as_stock_does(run_python):
    run_python(
        """
        from examples import distilgpt2

        width, sizes = 48, distilgpt2.Sizes(layers=2, heads=3)
        shapes = {"wte.weight": (101, width), "wpe.weight": (32, width)}
        norms = ["ln_f"] + [f"h.{layer}.ln_{i}" for layer in range(sizes.layers) for i in (1, 2)]
        shapes |= {f"{norm}.{part}": (width,) for norm in norms for part in ("weight", "bias")}
        linears = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
        for layer in range(sizes.layers):
            for name, (inputs, outputs) in linears.items():
                shapes[f"h.{layer}.{name}.weight"] = (inputs * width, outputs * width)
                shapes[f"h.{layer}.{name}.bias"] = (outputs * width,)
        random = np.random.default_rng(0)
        weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        weights["wpe.weight"] *= 50  # So that the text does not repeat one token.
        assert distilgpt2.compare(weights, sizes, [5, 17, 3], 20)

        # A cached step sees what reading the whole text again would.
        weights = jax.device_put(weights)
        tokens = list(distilgpt2.generate(weights, sizes, [5, 17, 3], 20))
        assert len(set(tokens)) > 2
        assert next(distilgpt2.generate(weights, sizes, [5, 17, 3, *tokens[:-1]], 1)) == tokens[-1]
        """,
        JAX_PLATFORMS="kiln,cpu",
    )
