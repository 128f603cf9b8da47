load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "fusion",
    visibility = [
        "//xla/backends:__subpackages__",
        "//xla/fusion:__subpackages__",
    ],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/passes",
    ],
)

kiln_test(
    name = "fusion_test",
    deps = [
        ":fusion",
        "//xla/fusion/testing",
    ],
)
