load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "buffers",
    visibility = ["//xla/backends:__subpackages__"],
    deps = [
        "//xla/base",
        "//xla/kernel",
    ],
)

kiln_test(
    name = "buffers_test",
    deps = [
        ":buffers",
        "//xla/fusion/testing",
    ],
)
