load("//build_tools:rules.bzl", "kiln_library", "kiln_portable_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

THUNK_SOURCES = ["sort_thunks.cc"]

kiln_portable_library(
    name = "portable",
    srcs = glob(
        ["*.cc"],
        exclude = THUNK_SOURCES + ["*_test.cc"],
    ),
    deps = [
        "//xla/runtime:routines",
    ],
)

kiln_library(
    name = "sort",
    srcs = THUNK_SOURCES,
    deps = [
        ":portable",
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
    ],
)

kiln_test(
    name = "sort_test",
    deps = [":sort"],
)
