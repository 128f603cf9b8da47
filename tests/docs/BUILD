load("//build_tools:python.bzl", "kiln_pytest", "kiln_python_program")

kiln_pytest(
    name = "docs_test",
    srcs = ["test_docs.py"],
    data = [
        "runner.py",
        "//:pages",
    ],
    requirements = "docs.txt",
)

# build_tools/bazel run //tests/docs:from_wheel
kiln_python_program(
    name = "from_wheel",
    data = [
        "runner.py",
        "test_docs.py",
    ],
    tags = ["manual"],
)
