load("//build_tools:rules.bzl", "kiln_library", "kiln_portable_library")

package(default_visibility = ["//visibility:public"])

kiln_portable_library(
    name = "portable",
    srcs = [
        "lapack_calls.cc",
        "steps.cc",
    ],
    hdrs = [
        "lapack_calls.h",
        "steps.h",
    ],
    deps = [
        "//xla/runtime:kernel_abi",
        "//xla/runtime:routines",
        "//xla/runtime/linear_algebra",
    ],
)

kiln_library(
    name = "builtin",
    srcs = [
        "builtin_call.cc",
        "describe_lapack.cc",
        "describe_lapack.h",
    ],
    hdrs = ["builtin_call.h"],
    deps = [
        ":portable",
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
        "//xla/runtime/custom",
        "//xla/runtime/matrix",
    ],
)
