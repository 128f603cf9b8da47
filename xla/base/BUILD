load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "base",
    visibility = ["//visibility:public"],
)

kiln_test(
    name = "base_test",
    deps = [":base"],
)
