load("//build_tools:python.bzl", "kiln_pytest")

exports_files(["ecosystem.txt"])

# build_tools/bazel test //tests/ecosystem
kiln_pytest(
    name = "ecosystem",
    size = "large",
    srcs = ["test_ecosystem.py"],
    data = glob(["*_programs.py"]) + ["//tests:conftest.py"],
    requirements = "ecosystem.txt",
    tags = ["manual"],
)
