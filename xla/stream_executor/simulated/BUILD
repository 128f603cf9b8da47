load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "simulated",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor",
        "//xla/stream_executor/gpu",
        "//xla/stream_executor/host",
    ],
)
