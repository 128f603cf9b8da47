load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "fft",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:cpu_features",
        "//xla/runtime:routines",
        "//xla/runtime:thunk",
    ],
)

kiln_test(
    name = "fft_test",
    deps = [":fft"],
)
