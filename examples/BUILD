load("//build_tools:python.bzl", "kiln_python_program")

kiln_python_program(name = "quickstart")

# distilgpt2.py needs packages that the toolchain lacks, so it runs from the installed wheel.
exports_files([
    "distilgpt2.py",
    "quickstart.py",
])
