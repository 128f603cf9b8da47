load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "testing",
    testonly = True,
    copts = ["-O0"],
    visibility = ["//xla/runtime/collectives:__pkg__"],
    deps = ["//xla/runtime/collectives"],
)
