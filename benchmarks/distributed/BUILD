load("//build_tools:python.bzl", "kiln_python_program")

# build_tools/bazel run //benchmarks/distributed:meshes
kiln_python_program(
    name = "meshes",
    data = [
        "//benchmarks:compare.py",
        "//benchmarks:timing.py",
        "//examples/distributed:train_gpt.py",
    ],
    requirements = "//examples/distributed:mpich.txt",
)
