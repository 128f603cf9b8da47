load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "kernels",
    visibility = ["//xla/pjrt:__pkg__"],
    deps = [
        "//xla/base",
        "//xla/runtime/attention",
        "//xla/runtime/custom:tuning_table",
        "//xla/runtime/custom:user_kernels",
    ],
    alwayslink = True,
)
