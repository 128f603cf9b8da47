load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "gpu",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
        "//xla/stream_executor",
    ],
)
