load("//build_tools:rules.bzl", "kiln_library", "kiln_test")

package(default_visibility = ["//visibility:public"])

_COMPILER_SOURCES = ["compiler.cc"]

_COMPILER_HEADERS = ["compiler.h"]

# Loading and running, without the compiler.
kiln_library(
    name = "execution",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"] + _COMPILER_SOURCES,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = _COMPILER_HEADERS,
    ),
    deps = [
        "//xla/base",
        "//xla/runtime",
        "//xla/runtime:artifact",
        "//xla/runtime:thunk",
        "//xla/runtime/collectives",
        "//xla/runtime/custom",
        "//xla/stream_executor",
        "//xla/stream_executor/host",
    ],
)

kiln_library(
    name = "client",
    srcs = _COMPILER_SOURCES,
    hdrs = _COMPILER_HEADERS,
    deps = [
        ":execution",
        "//xla/backends",
        "//xla/backends/cpu",
        "//xla/backends/gpu",
        "//xla/base",
        "//xla/hlo",
        "//xla/runtime:artifact",
        "//xla/translate",
    ],
)

kiln_test(
    name = "client_test",
    deps = [":execution"],
)
