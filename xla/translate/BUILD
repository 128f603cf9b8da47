load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "translate",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "@toolchain//:mlir",
    ],
)
