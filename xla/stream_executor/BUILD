load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "stream_executor",
    visibility = ["//visibility:public"],
    deps = ["//xla/base"],
)
