load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "passes",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/spmd",
    ],
)

kiln_test(
    name = "passes_test",
    deps = [
        ":passes",
        "//xla/hlo:testing",
        "//xla/testing",
    ],
)
