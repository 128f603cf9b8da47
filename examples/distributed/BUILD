load("//build_tools:python.bzl", "kiln_python_program")

exports_files([
    "mpich.txt",
    "train_gpt.py",
])

# build_tools/bazel run //examples/distributed:train_gpt -- --processes 2
kiln_python_program(
    name = "train_gpt",
    requirements = "mpich.txt",
)
