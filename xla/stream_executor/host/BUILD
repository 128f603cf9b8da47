load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "host",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor",
    ],
)

kiln_test(
    name = "host_test",
    deps = [":host"],
)
