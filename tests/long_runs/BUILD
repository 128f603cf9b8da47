load("//build_tools:python.bzl", "kiln_pytest")
load("//build_tools:rules.bzl", "kiln_test")

kiln_pytest(
    name = "long_runs",
    srcs = glob(["test_*.py"]),
    data = ["//tests:conftest.py"],
)

# A million calls, ten thousand compiles, and an executable of 2 GiB.
kiln_pytest(
    name = "full_size",
    timeout = "long",
    srcs = [
        "test_flat_memory.py",
        "test_large_executable.py",
    ],
    data = ["//tests:conftest.py"],
    environment = {"FULL_SIZE": "1"},
    tags = ["manual"],
)

kiln_test(
    name = "threads_test",
    deps = [
        "//xla/backends",
        "//xla/client",
        "//xla/client:execution",
    ],
)
