load("//build_tools:python.bzl", "kiln_python_program")

kiln_python_program(name = "overhead")

kiln_python_program(
    name = "runtimes",
    data = [
        "//benchmarks:compare.py",
        "//benchmarks:timing.py",
        "//examples/resnet18",
    ],
    requirements = "runtimes.txt",
    tags = ["manual"],
)
