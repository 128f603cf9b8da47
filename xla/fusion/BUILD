load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "fusion",
    visibility = [
        "//xla/backends:__subpackages__",
        "//xla/buffers:__pkg__",
    ],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/passes",
    ],
)
