load("//build_tools:rules.bzl", "kiln_fuzzer", "kiln_library", "kiln_test")

package(default_visibility = ["//xla:__subpackages__"])

exports_files(glob(["kiln/*.h"]))

# An artifact of each released version. Never make one again.
filegroup(
    name = "samples",
    testonly = True,
    srcs = glob(["testdata/*.kiln"]),
    visibility = ["//visibility:public"],
)

# What users include, as "kiln/kiln.h".
kiln_library(
    name = "headers",
    srcs = [],
    hdrs = glob(["kiln/*.h"]),
    strip_include_prefix = ".",
    visibility = ["//visibility:public"],
)

kiln_library(
    name = "loader",
    srcs = [
        "loader.cc",
        "runner.cc",
        "targets.cc",
    ],
    hdrs = [
        "loader.h",
        "runner.h",
        "targets.h",
    ],
    deps = [
        "//xla/base",
        "//xla/runtime",
        "//xla/runtime:artifact",
        "//xla/runtime/custom",
        "//xla/runtime/format",
        "//xla/stream_executor",
    ],
)

kiln_library(
    name = "exporter",
    srcs = ["exporter.cc"],
    hdrs = ["exporter.h"],
    deps = [
        ":loader",
        "//xla/backends",
        "//xla/base",
        "//xla/client",
        "//xla/hlo",
        "//xla/native",
        "//xla/runtime/ffi",
        "//xla/runtime/format",
    ],
)

# Loading and running, without LLVM.
kiln_library(
    name = "runtime",
    srcs = ["c_runtime.cc"],
    hdrs = ["handles.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        ":loader",
        "//xla/runtime/custom:user_kernels",
        "//xla/stream_executor/host",
    ],
    alwayslink = True,
)

# The whole interface.
kiln_library(
    name = "api",
    srcs = ["c_compiler.cc"],
    hdrs = [],
    visibility = ["//visibility:public"],
    deps = [
        ":exporter",
        ":runtime",
        "//xla/client",
        "//xla/hlo",
        "//xla/translate",
    ],
    alwayslink = True,
)

kiln_test(
    name = "api_test",
    srcs = [
        "api_test.cc",
        "extension_test.cc",
    ],
    deps = [
        ":api",
        "//xla/backends",
        "//xla/hlo",
        "//xla/passes",
        "//xla/runtime/custom",
    ],
)

kiln_test(
    name = "runtime_test",
    srcs = ["runtime_test.cc"],
    data = [":samples"],
    deps = [":runtime"],
)

kiln_fuzzer(
    name = "artifact_fuzzer",
    corpus = glob(["testdata/**/*.kiln"]),
    deps = [":loader"],
)
