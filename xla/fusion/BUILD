load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "fusion",
    visibility = ["//xla/backends:__subpackages__"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/passes",
    ],
)
