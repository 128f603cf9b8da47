load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "codegen",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "@toolchain//:llvm",
    ],
)
