load("//build_tools:rules.bzl", "kiln_library")

kiln_library(
    name = "libraries",
    visibility = ["//visibility:public"],
    deps = [
        "//xla/base",
        "//xla/stream_executor",
    ],
)

filegroup(
    name = "headers",
    srcs = glob(["*.h"]),
    visibility = [":__subpackages__"],
)
