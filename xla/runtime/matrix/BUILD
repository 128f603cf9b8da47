load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "matrix",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:cpu_features",
        "//xla/runtime:kernel_abi",
        "//xla/runtime:routines",
        "//xla/runtime:thunk",
    ],
)

kiln_test(
    name = "matrix_test",
    deps = [":matrix"],
)
