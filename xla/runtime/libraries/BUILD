load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "libraries",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:thunk",
        "//xla/runtime/custom",
        "//xla/runtime/libraries/reference",
        "//xla/stream_executor",
        "//xla/stream_executor/libraries",
    ],
    alwayslink = True,  # It registers its kernels.
)

kiln_test(
    name = "libraries_test",
    deps = [
        ":libraries",
        "//xla/runtime",
    ],
)
