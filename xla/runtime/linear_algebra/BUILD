load("//build_tools:rules.bzl", "kiln_portable_library")

package(default_visibility = ["//visibility:public"])

kiln_portable_library(
    name = "linear_algebra",
    srcs = [
        "eigen.h",
        "orthogonal.cc",
        "triangular.cc",
    ],
    hdrs = ["lapack.h"],
)
