load("//build_tools:rules.bzl", "kiln_library", "kiln_proto_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

kiln_proto_library(
    name = "artifact_proto",
    src = "artifact.proto",
)

# All that the compiler needs of the runtime.
kiln_library(
    name = "artifact",
    srcs = [],
    hdrs = [
        "artifact.h",
        "kernel_abi.h",
        "proto_conversion.h",
    ],
    deps = [
        ":artifact_proto",
        "//xla/base",
    ],
)

# What a kind of thunk in a folder of its own builds on.
kiln_library(
    name = "thunk",
    srcs = [],
    hdrs = [
        "run_context.h",
        "scratch.h",
        "thunk.h",
    ],
    deps = [
        "//xla/base",
        "//xla/stream_executor/host",
    ],
)

kiln_library(
    name = "loaded_code",
    srcs = [],
    hdrs = ["loaded_code.h"],
    deps = ["//xla/base"],
)

kiln_library(
    name = "runtime",
    srcs = [],
    hdrs = ["executable.h"],
    deps = [
        ":artifact",
        ":loaded_code",
        ":thunk",
        "//xla/base",
        "//xla/runtime/ffi",
        "//xla/stream_executor/host",
    ],
)

# What precompiled vector routines share.
kiln_library(
    name = "routines",
    srcs = [],
    hdrs = [
        "ranges.h",
        "transpose-inl.h",
    ],
    deps = [
        "//xla/base",
        "@toolchain//:highway",
    ],
)
