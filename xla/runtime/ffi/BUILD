load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "ffi",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
    ],
)
