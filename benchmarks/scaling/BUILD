load("//build_tools:python.bzl", "kiln_python_program")

# build_tools/bazel run //benchmarks/scaling:measure
kiln_python_program(
    name = "measure",
    data = ["programs.py"],
)
