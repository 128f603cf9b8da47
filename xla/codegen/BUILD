load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "element_features",
    srcs = [],
    hdrs = ["element_features.h"],
    visibility = ["//xla/codegen/math:__pkg__"],
)

kiln_library(
    name = "codegen",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/codegen/math",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/runtime:cpu_features",
        "@toolchain//:llvm",
    ],
)

kiln_test(
    name = "codegen_test",
    deps = [
        ":codegen",
        "//xla/codegen/testing",
    ],
)
