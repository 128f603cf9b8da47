load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "cuda",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor/gpu",
    ],
)
