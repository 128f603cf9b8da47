load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "math",
    visibility = [
        "//xla/backends/gpu:__pkg__",
        "//xla/codegen:__pkg__",
    ],
    deps = [
        "//xla/codegen:element_features",
        "@toolchain//:llvm",
    ],
)
