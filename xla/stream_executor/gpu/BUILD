load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

exports_files(["driver_abi.h"])

kiln_library(
    name = "gpu",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor",
        "//xla/stream_executor/host",
    ],
)

kiln_test(
    name = "pool_test",
    deps = [":gpu"],
)
