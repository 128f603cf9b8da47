load("//build_tools:python.bzl", "kiln_python_program")

exports_files([
    "requirements.txt",
    "serve.py",
])

# build_tools/bazel run //examples/serving:serve -- --check
kiln_python_program(
    name = "serve",
    requirements = "requirements.txt",
    tags = ["manual"],
)
