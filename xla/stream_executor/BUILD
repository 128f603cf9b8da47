load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "stream_executor",
    linkopts = ["-ldl"],
    visibility = ["//visibility:public"],
    deps = ["//xla/base"],
)

kiln_test(
    name = "stream_executor_test",
    deps = [":stream_executor"],
)
