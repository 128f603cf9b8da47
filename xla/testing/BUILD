load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

kiln_library(
    name = "testing",
    testonly = True,
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/hlo:testing",
        "//xla/passes",
    ],
)

kiln_test(
    name = "testing_test",
    deps = [":testing"],
)
