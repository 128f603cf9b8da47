load("//build_tools:rules.bzl", "kiln_library")

package(default_visibility = ["//visibility:public"])

kiln_library(
    name = "problem",
    srcs = ["problem.cc"],
    hdrs = ["problem.h"],
    deps = [
        "//xla/base",
        "//xla/runtime/custom",
    ],
)
