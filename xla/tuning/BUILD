load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "tuning",
    visibility = ["//xla:__subpackages__"],
    deps = [
        "//xla/backends",
        "//xla/backends/custom",
        "//xla/base",
        "//xla/hlo",
        "//xla/runtime",
        "//xla/runtime/custom",
        "//xla/runtime/custom:tuning_table",
        "//xla/runtime/format",
        "//xla/stream_executor",
    ],
)
