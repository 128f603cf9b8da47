"""How the package joins JAX: only when selected, alone or beside stock XLA."""

import jax
import pytest


def test_kiln_is_the_default_and_stands_in_for_cpu():
    assert [repr(device) for device in jax.devices()] == ["KilnDevice(id=0)", "KilnDevice(id=1)"]
    assert jax.devices("cpu") == jax.devices("kiln")


@pytest.mark.parametrize("platforms", [None, "cpu"])
def test_installing_changes_nothing_until_selected(run_python, platforms):
    run_python(
        """
        assert "Kiln" not in repr(jnp.ones(3).device)
        assert "libkiln" not in open("/proc/self/maps").read()
        """,
        JAX_PLATFORMS=platforms,
    )


@pytest.mark.parametrize("platforms", ["kiln,cpu", "cpu,kiln"])
def test_both_backends_in_one_process(run_python, platforms):
    done = run_python(
        """
        kiln, stock = jax.devices("kiln")[0], jax.devices("cpu")[0]
        matrix = np.float32([[4, 1, 0], [1, 3, 1], [0, 1, 2]])
        solve = jax.jit(lambda m: jnp.linalg.eigh(jax.pure_callback(np.negative, m, m))[0])
        for source, target in (kiln, stock), (stock, kiln):
            moved = jax.device_put(jax.device_put(matrix, source), target)
            assert solve(moved).device == target
            np.testing.assert_allclose(solve(moved), np.linalg.eigvalsh(-matrix), rtol=1e-5)
            assert "HloModule" in solve.lower(moved).compile().as_text()
        print(jnp.ones(3).device == kiln)
        """,
        JAX_PLATFORMS=platforms,
    )
    assert done.stdout.strip() == str(platforms.startswith("kiln"))
    assert done.stderr == ""


def test_flags_that_jaxlib_lacks_do_not_abort(run_python, tmp_path):
    run_python(
        "assert jax.device_count() == 3 and jnp.ones(3).sum() == 3",
        XLA_FLAGS="--xla_cpu_matmul_tiling_m_dim=8 --xla_force_host_platform_device_count=3 "
        f"--xla_dump_to={tmp_path}",
    )
    assert any(tmp_path.iterdir())


def test_a_bad_flag_is_an_exception(run_python):
    done = run_python("jax.devices()", expect_failure=True, XLA_FLAGS="--xla_cpu_prefer_vector_width=wide")
    assert "RuntimeError" in done.stderr and "xla_cpu_prefer_vector_width" in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("jax.__version__ = '0.9.2'", "Kiln needs JAX 0.10.2 or later, and this is 0.9.2"),
        ("import jaxlib; del jaxlib.xla_client.register_custom_type_handler", "this Kiln cannot serve JAX"),
    ],
)
def test_a_jax_that_cannot_be_served_gets_a_clear_message(run_python, change, message):
    assert message in run_python(f"{change}\njax.devices()", expect_failure=True).stderr.splitlines()[-1]


def test_exit_does_not_wait_for_an_endless_program(run_python):
    done = run_python(
        """
        spin = jax.jit(lambda x: jax.lax.while_loop(lambda x: x < 2, jnp.sin, x))
        print(spin(0.5).is_ready())
        """
    )
    assert done.stdout.strip() == "False"
