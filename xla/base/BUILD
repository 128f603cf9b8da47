load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "base",
    linkopts = ["-pthread"],
    visibility = ["//visibility:public"],
)

kiln_test(
    name = "base_test",
    data = ["//:docs/flags.md"],
    deps = [":base"],
)
