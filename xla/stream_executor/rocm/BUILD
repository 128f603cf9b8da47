load("//build_tools:rules.bzl", "kiln_library")

exports_files(["hip_abi.h"])

kiln_library(
    name = "rocm",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor/gpu",
    ],
)
