load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "cpu",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/backends",
        "//xla/runtime",
    ],
    # Nothing names the backend: it registers itself.
    alwayslink = True,
)
