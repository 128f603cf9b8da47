load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "testing",
    testonly = True,
    visibility = [
        "//xla/buffers:__pkg__",
        "//xla/fusion:__pkg__",
    ],
    deps = [
        "//xla/base",
        "//xla/fusion",
        "//xla/hlo",
        "//xla/kernel",
    ],
)
