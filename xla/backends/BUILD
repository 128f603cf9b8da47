load("//build_tools:rules.bzl", "kiln_library")

package(default_visibility = ["//visibility:public"])

kiln_library(
    name = "backends",
    srcs = ["backend.cc"],
    hdrs = ["backend.h"],
    deps = [
        "//xla/base",
        "//xla/hlo",
        "//xla/runtime:artifact",
    ],
)

kiln_library(
    name = "kernel_compilation",
    srcs = glob(
        ["*.cc"],
        exclude = ["backend.cc"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["backend.h"],
    ),
    deps = [
        ":backends",
        "//xla/base",
        "//xla/buffers",
        "//xla/codegen",
        "//xla/hlo",
        "//xla/kernel",
        "//xla/passes",
        "//xla/runtime:artifact",
        "@toolchain//:llvm",
    ],
)
