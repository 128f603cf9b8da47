load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "custom",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/backends",
        "//xla/base",
        "//xla/fusion",
        "//xla/hlo",
        "//xla/runtime/custom",
        "//xla/runtime/custom:tuning_table",
    ],
)
