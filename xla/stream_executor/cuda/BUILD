load("//build_tools:rules.bzl", "kiln_library")

exports_files(["cuda_abi.h"])

kiln_library(
    name = "cuda",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor/gpu",
    ],
)
