load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "spmd",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
    ],
)

kiln_test(
    name = "spmd_test",
    deps = [
        ":spmd",
        "//xla/hlo:testing",
        "//xla/testing",
    ],
)
