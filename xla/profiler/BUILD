load("//build_tools:rules.bzl", "kiln_library")

package(default_visibility = ["//visibility:public"])

kiln_library(
    name = "limits",
    srcs = ["limits.cc"],
    hdrs = ["limits.h"],
    deps = [
        "//xla/base",
        "//xla/runtime:cpu_features",
        "//xla/stream_executor/host",
    ],
)

kiln_library(
    name = "profiler",
    srcs = glob(
        ["*.cc"],
        exclude = ["limits.cc"],
    ),
    deps = [
        ":limits",
        "//xla/api:exporter",
        "//xla/api:loader",
        "//xla/backends:kernel_compilation",
        "//xla/client",
        "//xla/runtime",
        "//xla/tools:array_files",
        "//xla/tools:command",
        "@toolchain//:llvm",
    ],
    # Its commands register themselves.
    alwayslink = True,
)
