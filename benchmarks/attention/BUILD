load("//build_tools:python.bzl", "kiln_python_program")

exports_files([
    "cases.py",
    "sweep.py",
])

_SHARED = [
    "cases.py",
    "//benchmarks:compare.py",
    "//benchmarks:timing.py",
]

kiln_python_program(
    name = "sweep",
    data = _SHARED,
)

kiln_python_program(
    name = "limits",
    data = _SHARED + [
        "plain_jax.py",
        "//benchmarks:peers/pytorch.lock",
        "//benchmarks:read_bandwidth",
        "//build_tools:installer",
    ],
    tags = ["manual"],
)
