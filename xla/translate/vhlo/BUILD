load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "vhlo",
    visibility = ["//xla/translate:__pkg__"],
    deps = ["//xla/base"],
)
