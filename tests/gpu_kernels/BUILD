load("//build_tools:python.bzl", "kiln_pytest", "kiln_python_program")

kiln_python_program(
    name = "assemble",
    data = ["//benchmarks:compare.py"],
    tags = ["manual"],
)

kiln_pytest(
    name = "every_type",
    srcs = ["every_type.py"],
    data = ["//tests:conftest.py"],
    tags = ["manual"],
)

[kiln_pytest(
    name = "warps_of_%s_test" % warp_size,
    srcs = glob(["test_*.py"]),
    args = [
        "--platforms=kiln_emulator,cpu",
        "--warp-size=" + warp_size,
    ],
    data = [
        "conftest.py",
        "//tests:conftest.py",
    ],
) for warp_size in [
    "32",
    "64",
]]
