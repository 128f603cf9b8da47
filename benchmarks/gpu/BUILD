load("//build_tools:python.bzl", "kiln_python_program")

BENCHMARKS = [
    "fp8.py",
    "//benchmarks:compare.py",
    "//benchmarks:workloads",
]

kiln_python_program(
    name = "run",
    data = BENCHMARKS,
)

kiln_python_program(
    name = "pack",
    data = BENCHMARKS + [
        "run.py",
        "//:LICENSE",
        "//build_tools:packaging/bundle.py",
        "//third_party:NOTICE",
    ],
)
