load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "hlo",
    visibility = ["//visibility:public"],
    deps = ["//xla/base"],
)

kiln_test(
    name = "hlo_test",
    deps = [":hlo"],
)
