load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "sort",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:routines",
        "//xla/runtime:thunk",
    ],
)

kiln_test(
    name = "sort_test",
    deps = [":sort"],
)
