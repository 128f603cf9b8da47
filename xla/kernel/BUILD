load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "kernel",
    visibility = [
        "//xla/backends:__subpackages__",
        "//xla/buffers:__pkg__",
        "//xla/codegen:__pkg__",
        "//xla/fusion:__subpackages__",
    ],
    deps = [
        "//xla/base",
        "//xla/hlo",
    ],
)

kiln_test(
    name = "kernel_test",
    deps = [":kernel"],
)
