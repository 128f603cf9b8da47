"""What the `kiln` command needs of JAX to read and run a program."""


def serialize(program: bytes) -> list[bytes]:
    """From StableHLO in any form that MLIR reads to the portable bytecode."""
    from jaxlib import _jax
    from jaxlib.mlir.dialects import stablehlo

    return [_jax.mlir.serialize_portable_artifact(program, stablehlo.get_current_version(), True)]


def load_lapack() -> None:
    """Registers jaxlib's LAPACK routines as targets of custom calls."""
    from jaxlib import lapack, xla_client

    from kiln import _custom_calls

    lapack._lapack.initialize()
    _custom_calls.install(beside_stock=False)
    for name, target, api_version in lapack.registrations()["cpu"]:
        xla_client.register_custom_call_target(name, target, "cpu", api_version)
