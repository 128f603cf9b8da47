load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "backends",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/runtime:artifact",
    ],
)
