load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "libraries",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/backends",
        "//xla/base",
        "//xla/hlo",
        "//xla/passes",
        "//xla/runtime/custom",
        "//xla/runtime/libraries",
        "//xla/stream_executor/libraries",
    ],
)

kiln_test(
    name = "libraries_test",
    deps = [
        ":libraries",
        "//xla/backends/custom",
        "//xla/hlo:testing",
    ],
)
