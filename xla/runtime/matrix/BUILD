load("//build_tools:rules.bzl", "kiln_library", "kiln_portable_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

kiln_portable_library(
    name = "portable",
    deps = [
        "//xla/runtime:cpu_features",
        "//xla/runtime:kernel_abi",
        "//xla/runtime:routines",
    ],
)

kiln_library(
    name = "matrix",
    srcs = [],
    deps = [
        ":portable",
        "//xla/runtime:thunk",
    ],
)

kiln_test(
    name = "matrix_test",
    deps = [":matrix"],
)
