load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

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

kiln_library(
    name = "attention",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "problem.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["problem.h"],
    ),
    deps = [
        ":problem",
        "//xla/base",
        "//xla/runtime:routines",
        "//xla/runtime:thunk",
        "//xla/runtime/matrix",
    ],
    alwayslink = True,
)

kiln_test(
    name = "attention_test",
    deps = [":attention"],
)
