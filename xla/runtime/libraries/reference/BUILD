load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "reference",
    visibility = ["//xla/runtime/libraries:__pkg__"],
    deps = [
        "//xla/base",
        "//xla/runtime/fft",
        "//xla/runtime/linear_algebra",
        "//xla/runtime/matrix",
        "//xla/stream_executor",
        "//xla/stream_executor/libraries",
    ],
)
