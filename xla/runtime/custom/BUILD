load("//build_tools:rules.bzl", "kiln_library")

package(default_visibility = ["//visibility:public"])

kiln_library(
    name = "custom",
    srcs = [
        "kernel_call.cc",
        "registry.cc",
    ],
    hdrs = [
        "kernel_call.h",
        "registry.h",
    ],
    deps = [
        "//xla/base",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
    ],
)

kiln_library(
    name = "tuning_table",
    srcs = ["tuning_table.cc"],
    hdrs = ["tuning_table.h"],
    deps = [
        "//xla/base",
        "@toolchain//:highway",
    ],
)
