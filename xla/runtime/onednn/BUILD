load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "onednn",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
        "//xla/stream_executor",
        "//xla/stream_executor/host",
    ],
)
